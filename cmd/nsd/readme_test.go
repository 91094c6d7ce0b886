package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// prompted matches a command after "$ " and the lines of output that follow it.
var prompted = regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`].*\n)*)")

func TestTheReadmesCommandsPrintWhatItShows(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../../README.md")
	if err != nil {
		t.Fatal(err)
	}
	port := freeDevPort(t)
	dev := testcluster.Command(t, "dev", "--data-dir", t.TempDir(), "--port", strconv.Itoa(port))
	if lines := startWithOutput(t, dev); !lines.Scan() || !strings.HasPrefix(lines.Text(), "Three servers are ready") {
		t.Fatalf("it began with %q", lines.Text())
	}
	ports := strings.NewReplacer(":7402", fmt.Sprint(":", port+2), ":7404", fmt.Sprint(":", port+4))
	env := []string{
		"PATH=" + filepath.Dir(testcluster.Binary(t)) + string(filepath.ListSeparator) + os.Getenv("PATH"),
		fmt.Sprint("NSD_ADDR=127.0.0.1:", port),
		"NSD_TIMEOUT=1m",
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*testcluster.Patience)
	defer cancel()

	steps := prompted.FindAllStringSubmatch(string(readme), -1)
	if len(steps) == 0 || len(steps) != strings.Count(string(readme), "\n$ ") {
		t.Fatalf("found %d commands", len(steps))
	}
	for _, step := range steps {
		var stderr strings.Builder
		shell := exec.CommandContext(ctx, "sh", "-c", ports.Replace(step[1]))
		shell.Env, shell.Stderr = env, &stderr
		if got, err := shell.Output(); err != nil || string(got) != step[2] {
			t.Errorf("%s: got %q, want %q (%v, %s)", step[1], got, step[2], err, &stderr)
		}
	}
}

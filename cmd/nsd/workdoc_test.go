package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// hostAndSeconds matches the two columns of a results table that differ from run to run.
var hostAndSeconds = regexp.MustCompile(`(done,1),[^,]+,\d+\.\d{3},`)

func TestTheSweepThatOpensItsPagePrintsWhatItShows(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/work.md")
	if err != nil {
		t.Fatal(err)
	}
	opening, _, _ := strings.Cut(string(page), "\n## ")
	steps := prompted.FindAllStringSubmatch(opening, -1)
	if len(steps) == 0 || len(steps) != strings.Count(opening, "\n$ ") {
		t.Fatalf("found %d commands", len(steps))
	}
	env := []string{
		"PATH=" + filepath.Dir(testcluster.Binary(t)) + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"NSD_ADDR=" + testcluster.Start(t, 1).Addrs()[0],
		"NSD_TIMEOUT=1m",
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*testcluster.Patience)
	defer cancel()
	for _, step := range steps {
		command, want := step[1], step[2]
		shell := exec.CommandContext(ctx, "sh", "-c", command)
		shell.Env, shell.Dir = env, "../../examples"
		got, err := shell.CombinedOutput()
		if err != nil || hostAndSeconds.ReplaceAllString(string(got), "$1,") != hostAndSeconds.ReplaceAllString(want, "$1,") {
			t.Errorf("%s: got %q, want %q (%v)", command, got, want, err)
		}
	}
}

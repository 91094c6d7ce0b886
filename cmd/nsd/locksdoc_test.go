package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestTheCommandsOfThePageOnLocksPrintWhatItShows(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	page, err := os.ReadFile("../../docs/locks.md")
	steps := prompted.FindAllStringSubmatch(string(page), -1)
	if len(steps) == 0 {
		t.Fatal("found no commands: ", err)
	}
	env := []string{
		"PATH=" + filepath.Dir(testcluster.Binary(t)) + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"NSD_ADDR=" + testcluster.Start(t, 1).Addrs()[0],
		"NSD_TIMEOUT=1m",
	}
	for _, step := range steps {
		shell := exec.CommandContext(t.Context(), "sh", "-c", `echo "$(`+step[1]+`)"`)
		shell.Env = env
		if got, err := shell.Output(); err != nil || string(got) != step[2] {
			t.Errorf("%s: got %q, want %q (%v)", step[1], got, step[2], err)
		}
	}
}

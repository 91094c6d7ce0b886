package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/alecthomas/kong"
)

// The page leaves the flags to --help.
func TestTheReferenceNamesEveryCommand(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range kong.Must(&commands{}, exactValues(), frameworkNames).Model.Leaves(true) {
		if !regexp.MustCompile("(`|nsd )" + command.Path() + `[^\w-]`).Match(page) {
			t.Errorf("docs/cli.md lacks nsd %s", command.Path())
		}
	}
}

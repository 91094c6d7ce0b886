package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/alecthomas/kong"
)

func TestTheReferenceNamesEveryCommandAndFlag(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range kong.Must(&commands{}, exactValues(), frameworkNames).Model.Leaves(true) {
		words := []string{"(`|nsd )" + command.Path()}
		for _, flag := range flagsOf(command) {
			words = append(words, "--"+flag.Name)
		}
		for _, word := range words {
			if !regexp.MustCompile(word + `[^\w-]`).Match(page) {
				t.Errorf("nsd %s: docs/cli.md lacks %s", command.Path(), word)
			}
		}
	}
}

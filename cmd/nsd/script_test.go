package main

import (
	"path/filepath"
	"testing"

	"github.com/nsd/nsd/internal/testkit/scripttest"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestScripts(t *testing.T) {
	golden, err := filepath.Abs("../../testdata/golden")
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob("../../testdata/script/*.txtar") // Run fails if there are none
	scripttest.Run(t, scripttest.Config{Files: files, Golden: golden, CLI: testcluster.Binary(t), Start: testcluster.Start})
}

package upgrade

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/scripttest"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// Servers are upgraded first, so the release's CLI must pass all its own scripts on today's.
// Those in testdata run in every mix, and may use only what the release has.
func TestCLIWorksAcrossVersions(t *testing.T) {
	released, today := versions(t)
	notUpgraded := func(t testcluster.T, size int, flags ...string) *testcluster.Cluster {
		c := testcluster.New(t, testcluster.Config{Nodes: size, Flags: flags})
		for _, n := range c.Nodes {
			n.Binary = released.binary
		}
		c.StartAll()
		c.WaitReady()
		today.install(c.Nodes...)
		return c
	}
	ours := scriptsIn(t, "testdata")
	all := slices.Concat(scriptsIn(t, filepath.Join(released.source, "testdata/script")), ours)
	// That one has a server join another whose flags name no other, which the changelog lists as a break.
	all = slices.DeleteFunc(all, func(file string) bool { return filepath.Base(file) == "recover.txtar" })
	for name, config := range map[string]scripttest.Config{
		"today's CLI, released servers":             {Files: ours, CLI: today.binary, Start: released.start},
		"released CLI, today's servers at format 2": {Files: ours, CLI: released.binary, Start: notUpgraded},
		"released CLI, today's servers":             {Files: all, CLI: released.except(t, "backup* | *--data-dir*", today), Start: today.start},
	} {
		config.Golden = filepath.Join(released.source, "testdata/golden")
		t.Run(name, func(t *testing.T) { scripttest.Run(t, config) })
	}
}

// except returns an nsd that is v, but leaves the commands that match a shell pattern
// to other. The release must refuse backups and folders of today's format.
func (v version) except(t *testing.T, pattern string, other version) string {
	path := filepath.Join(t.TempDir(), "nsd")
	must(t, os.WriteFile(path, fmt.Appendf(nil, `#!/bin/sh
case "$*" in %s) exec %q "$@" ;; esac
exec %q "$@"
`, pattern, other.binary, v.binary), 0o700))
	return path
}

func scriptsIn(t *testing.T, dir string) []string {
	files, err := filepath.Glob(filepath.Join(dir, "*.txtar"))
	if len(files) == 0 {
		t.Fatalf("no scripts in %s: %v", dir, err)
	}
	return files
}

// The release's own tests of its client and its torchrun backend run with
// its package and today's servers.
func TestReleasedPythonWorksOnTodaysServers(t *testing.T) {
	released, today := versions(t)
	python := cmp.Or(os.Getenv("NSD_PYTHON"), "python3")
	_, err := output(exec.Command(python, "-c",
		"from importlib.metadata import version; version('pytest'), version('setuptools'), version('torch')"))
	need(t, "Python with pytest and PyTorch", err)
	t.Parallel()
	// A build writes beside its source, and the copy also shows Go's test cache the files.
	source, site := t.TempDir(), t.TempDir()
	must(t, os.CopyFS(source, os.DirFS(filepath.Join(released.source, "python"))))
	_, err = output(exec.Command(python, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-deps", "--target", site, source))
	must(t, err)
	cmd := testcluster.CommandOf(python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--basetemp", t.TempDir(),
		"tests/test_client.py", "tests/test_member.py", "tests/test_handler.py")
	cmd.Dir = filepath.Join(released.source, "python")
	cmd.Env = append(cmd.Env, "PYTHONPATH="+site, "NSD_BINARY="+today.binary)
	report, err := output(cmd)
	must(t, err)
	t.Log(report)
}

// listedBreaks takes those that the changelog lists out of apidiff's report.
var listedBreaks = strings.NewReplacer("- ./fsm.DecodeClaim: removed\n", "", "- ./transport.Backend.Renew: added\n", "")

// This covers every package that others can import.
func TestExportedNamesStay(t *testing.T) {
	released, today := versions(t)
	apidiff, err := exec.LookPath("apidiff")
	need(t, "golang.org/x/exp/cmd/apidiff", err)
	t.Parallel()
	const module = "github.com/nsd/nsd"
	exports := filepath.Join(t.TempDir(), "exports")
	save := exec.Command(apidiff, "-m", "-w", exports, module)
	compare := exec.Command(apidiff, "-m", "-incompatible", exports, module)
	save.Dir, compare.Dir = released.source, today.source
	_, err = output(save)
	must(t, err)
	changes, err := output(compare)
	must(t, err)
	if changes = listedBreaks.Replace(changes); changes != "" {
		t.Errorf("these changes break programs that were written against the release:\n%s", changes)
	}
}

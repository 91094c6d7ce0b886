package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const (
	firstCommit   = "7dfaf47b2a83d81466f1c97ddeab27a6038082d3" // of format 1
	releaseCommit = "9a83e103755228b0068021c8aca370f544d134b8"
	releaseFormat = 2
	todaysFormat  = 3
)

// A version is a source tree, and the nsd that was built from it.
type version struct{ source, binary string }

// versions returns the two that the tests set against each other.
func versions(t *testing.T) (released, today version) {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds the release")
	}
	_, err := output(exec.Command("git", "cat-file", "-e", releaseCommit))
	need(t, "the git history", err)
	released, err = buildRelease()
	must(t, err)
	root, err := filepath.Abs("../..")
	must(t, err)
	return released, version{root, testcluster.Binary(t)}
}

// need skips the test if err says that something is missing, except in CI.
func need(t *testing.T, what string, err error) {
	t.Helper()
	switch {
	case err == nil:
	case os.Getenv("NSD_UPGRADE") == "1":
		t.Fatalf("NSD_UPGRADE=1, and the test needs %s: %v", what, err)
	default:
		t.Skipf("the test needs %s: %v", what, err)
	}
}

// releaseDir is where the release is built, once for all tests.
var releaseDir string

func TestMain(m *testing.M) {
	var err error
	if releaseDir, err = os.MkdirTemp("", "nsd-release-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(releaseDir)
	m.Run()
}

var buildRelease = sync.OnceValues(func() (version, error) { return build(releaseCommit, releaseDir) })

func build(commit, dir string) (version, error) {
	v := version{filepath.Join(dir, "source"), filepath.Join(dir, "bin", "nsd")}
	archive := filepath.Join(dir, "source.tar")
	for _, cmd := range []*exec.Cmd{
		exec.Command("git", "-C", "../..", "archive", "--prefix=source/", "-o", archive, commit),
		exec.Command("tar", "-xf", archive, "-C", dir),
		exec.Command("go", "-C", v.source, "build", "-buildvcs=false", "-o", v.binary, "./cmd/nsd"),
	} {
		if _, err := output(cmd); err != nil {
			return v, err
		}
	}
	return v, nil
}

// nsd runs this version's CLI against a cluster.
func (v version) nsd(c *testcluster.Cluster, args ...string) (stdout string, err error) {
	return output(v.command(c, args...))
}

func (v version) command(c *testcluster.Cluster, args ...string) *exec.Cmd {
	cmd := testcluster.CommandOf(v.binary, args...)
	cmd.Env = append(cmd.Env, "NSD_ADDR="+strings.Join(c.Addrs(), ","), "NSD_TIMEOUT="+testcluster.Patience.String())
	return cmd
}

// start founds a cluster of this version.
func (v version) start(t testcluster.T, size int, flags ...string) *testcluster.Cluster {
	t.Helper()
	c := testcluster.New(t, testcluster.Config{Nodes: size, Binary: v.binary, Flags: flags})
	c.StartAll()
	c.WaitReady()
	return c
}

// install restarts servers with this version, one at a time, as an operator would.
func (v version) install(nodes ...*testcluster.Node) {
	for _, n := range nodes {
		if n.Running() {
			n.Stop()
		}
		n.Binary = v.binary
		n.Start()
		n.WaitReady()
	}
}

// output returns what cmd prints. An error holds its standard error too.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%v: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout), err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

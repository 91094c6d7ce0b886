package mpi

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestTheReadmeRunsTheExampleHello(t *testing.T) {
	compiler := need(t, debian)
	f := newFixture(t, 1)
	line := regexp.MustCompile("(?m)^mpicc .*$").FindString(read("../../README.md"))
	f.check(os.CopyFS(filepath.Join(f.dir, "examples"), os.DirFS("../../examples")))
	f.check(os.Symlink(compiler, filepath.Join(f.dir, "mpicc")))
	f.check(os.Symlink(testcluster.Binary(t), filepath.Join(f.dir, "nsd")))
	f.env = append(f.env, "MPICH_CC=cc", "PATH="+f.dir+":"+os.Getenv("PATH"))

	shell := f.start(testcluster.CommandOf("sh", "-c", line))
	f.equal("the output", shell.exits(0), "rank 0 of 4\nrank 1 of 4\nrank 2 of 4\nrank 3 of 4\n")
}

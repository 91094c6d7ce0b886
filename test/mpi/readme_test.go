package mpi

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestTheReadmeRunsTheManualsHello(t *testing.T) {
	compiler := need(t, debian)
	f := newFixture(t, 1)
	quote := func(page, pattern string) string {
		found := regexp.MustCompile(pattern).FindStringSubmatch(read(page))
		if found == nil {
			t.Fatalf("%s has nothing like %q", page, pattern)
		}
		return found[1]
	}
	f.write("hello.c", quote("../../docs/mpi.md", "(?s)```c\n(.*?)```"))
	f.check(os.Symlink(compiler, filepath.Join(f.dir, "mpicc")))
	f.check(os.Symlink(testcluster.Binary(t), filepath.Join(f.dir, "nsd")))
	f.env = append(f.env, "MPICH_CC=cc", "PATH="+f.dir+":"+os.Getenv("PATH"))

	shell := f.start(testcluster.CommandOf("sh", "-c", quote("../../README.md", "(?m)^(mpicc .*)$")))
	f.equal("the output", shell.exits(0), "rank 0 of 4\nrank 1 of 4\nrank 2 of 4\nrank 3 of 4\n")
}

package mpi

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestOptionsOfOtherLaunchers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.run("ranks are bound to cores of their own", func(f *fixture) {
		const show = "grep Cpus_allowed_list /proc/self/status"
		free := f.nsd("mpiexec " + show).exits(0)
		f.nsd(fmt.Sprint("mpiexec -bind-to core -n ", runtime.NumCPU()+1, " true")).fails(1, "cannot bind")
		if one := f.nsd("mpiexec -bind-to core " + show).exits(0); one == free {
			f.Skip("this process may use only one core")
		}
		lists := slices.Collect(strings.Lines(f.nsd("mpiexec --map-by slot:PE=1 -n 2 " + show).exits(0)))
		if len(lists) != 2 || lists[0] == lists[1] || slices.Contains(lists, free) {
			f.Errorf("the ranks have %q, and the launcher %q", lists, free)
		}
	})
	f.run("variables, a file of programs, and tags", func(f *fixture) {
		f.env = append(f.env, "A=a", "B=b")
		f.write("show", "#!/bin/sh\necho $A-$B-$OMPI_MCA_x")
		f.write("programs", "-n 1 ./show\n-n 1 -envall ./show\n-n 1 -envnone ./show\n")
		f.equal("the output", f.nsd("mpiexec --tag-output -genvlist A --mca x 1 -configfile programs").exits(0),
			"[1,0]<stdout>: a--1\n[1,1]<stdout>: a-b-1\n[1,2]<stdout>: --1\n")
	})
	f.run("a time limit", func(f *fixture) {
		f.env = append(f.env, "MPIEXEC_TIMEOUT=1")
		f.nsd("mpiexec -n 2 sleep 600").fails(1, "time limit of 1s")
	})
	f.run("hosts", func(f *fixture) {
		f.write("rsh", "#!/bin/sh\nHOME=$1 exec sh -c \"$2\"")
		f.write("show", "#!/bin/sh\necho $PMI_RANK $HOME $1 $A")
		f.write("nodes", "a\na\nb\nb\n")
		f.env = append(f.env, "PBS_NODEFILE=nodes", "HYDRA_LAUNCHER_EXEC=./rsh", "A=x")
		f.equal("under PBS", f.nsd("mpiexec -genvnone -n 3 ./show").exits(0), "0 a\n1 a\n2 b\n")
		f.equal("each program's", f.nsd("mpiexec -host c -n 2 ./show p : -host a -n 1 ./show q").exits(0), "0 c p x\n1 c p x\n2 a q x\n")
	})
	f.run("this host needs no login", func(f *fixture) {
		host, err := os.Hostname()
		f.check(err)
		f.write("ssh", "#!/bin/sh\nexit 1")
		f.env = append(f.env, "PATH="+f.dir+":"+os.Getenv("PATH"))
		f.equal("the output", f.nsd("mpiexec -H "+host+":2 printenv PMI_SIZE").exits(0), "2\n2\n")
	})
}

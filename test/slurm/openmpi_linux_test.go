package slurm

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOpenMPIOutlastsALeaderAndANode(t *testing.T) {
	t.Parallel()
	t.Run("5", func(t *testing.T) { outlastLeaderAndNode(newFixture(t, "linuxproc"), "openmpi5") })
	t.Run("4.1", func(t *testing.T) {
		if _, err := os.Stat(tools + "/openmpi4"); err != nil {
			t.Skip(err)
		}
		slow(t)
		outlastLeaderAndNode(newFixture(t, "linuxproc"), "openmpi4")
	})
}

func outlastLeaderAndNode(f *fixture, library string) {
	f.use(library + "/bin/mpicc")
	f.env += "export NSD_ADDR=login:7410,login:7420,login:7430 OMPI_CC=cc OMPI_MCA_mpi_yield_when_idle=1 " +
		"OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_osc=^ucx OMPI_MCA_coll=^ucc; "
	f.copy("../mpi/testdata/ranks.c")
	f.sh("mpicc -o ranks ranks.c -Wl,-rpath," + tools + "/" + library + "/lib")
	f.sh(`for i in 1 2 3; do
		nsd serve --id s$i --data-dir s$i --insecure --http 10.0.0.1:74${i}0 --raft 10.0.0.1:74${i}1 \
			--peers s1=10.0.0.1:7411,s2=10.0.0.1:7421,s3=10.0.0.1:7431 >s$i.log 2>&1 &
		echo $! >s$i.pid
	done`)

	// The last rank is late, so that those of the first node wait for it in MPI_Init.
	j := f.submit("-N3 --no-kill", `exec nsd run --slurm --framework mpi --job j --spares 1 --procs-per-node 2 -- sh -c '
		hostname >>hosts; until [ $RANK != 3 ] || [ -e go-init ]; do sleep 0.05; done
		[ $NSD_GENERATION != 1 ] || ./ranks >>hello; exec ./ranks steps >>steps'`)
	f.awaitLines("hosts", 4)
	f.await("a node's addresses", func() bool {
		return strings.Contains(f.sh("nsd meta list --job j --prefix nsd/mpi/ --json"), "/ranks/")
	})
	var status struct{ Leader string }
	f.check(json.Unmarshal([]byte(f.sh("nsd status --json")), &status))
	f.sh("kill -KILL $(cat " + status.Leader + ".pid); touch go-init go-1")
	f.awaitLines("steps", 8)
	f.equal("the first program", sorted(f.read("hello")), "rank 0 of 4: sum 6, app 0, 2 on this node\nrank 1 of 4: sum 6, app 0, 2 on this node\n"+
		"rank 2 of 4: sum 6, app 0, 2 on this node\nrank 3 of 4: sum 6, app 0, 2 on this node\n")

	f.check(f.cluster.Lose(slices.Max(strings.Fields(f.read("hosts"))))) // which is not the script's
	f.awaitLines("steps", 12)
	f.sh("touch go-2 go-3")
	j.ends("COMPLETED")
	f.equal("the steps", strings.Join(slices.Compact(slices.Sorted(strings.Lines(f.read("steps")))), ""),
		"4 ranks start at step 0\n4 ranks start at step 1\nstep 1 on 4 ranks\nstep 2 on 4 ranks\nstep 3 on 4 ranks\n")
	f.leavesNothing("n1")
}

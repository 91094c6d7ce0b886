package hosts

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestOpenMPIOnThreeHostsOutlastsALeaderAndANode(t *testing.T) {
	t.Parallel()
	compiler := filepath.Join(mpicc, "../../../openmpi5/bin/mpicc")
	needMachines(t, compiler)
	f := newFixture(t, "NSD_ADDR=10.0.0.1:7400,10.0.0.1:7402,10.0.0.1:7404", "OMPI_CC=cc",
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,sm,tcp", "OMPI_MCA_osc=^ucx", "OMPI_MCA_coll=^ucc", "OMPI_MCA_mpi_yield_when_idle=1")
	nsd, login, hosts := testcluster.Binary(t), f.newMachine("login"), []machine{f.newMachine("a"), f.newMachine("b"), f.newMachine("c")}
	login.connect(hosts...)
	servers := map[string]*proc{}
	for i, id := range []string{"n1", "n2", "n3"} {
		servers[id] = login.run(nsd, "serve", "--id="+id, "--data-dir="+id, "--insecure", fmt.Sprint("--http=10.0.0.1:", 7400+2*i),
			fmt.Sprint("--raft=10.0.0.1:", 7401+2*i), "--peers=n1=10.0.0.1:7401,n2=10.0.0.1:7403,n3=10.0.0.1:7405")
	}
	f.write("ranks.c", read("../mpi/testdata/ranks.c"))
	login.run(compiler, "-o", "ranks", "ranks.c", "-Wl,-rpath,"+filepath.Dir(compiler)+"/../lib").exits(0)

	// The last rank is late, so that the others wait for it in MPI_Init.
	const script = `until [ $RANK != 3 ] || [ -e go-init ]; do sleep 0.05; done
		[ $NSD_GENERATION != 1 ] || ./ranks >>hello; echo $$ >pid$RANK; exec ./ranks steps >>steps`
	launch := func(m machine, flags string) *proc {
		return m.run(append(strings.Fields(nsd+" run --framework=mpi --job=j --nodes=3 "+flags+" -- sh -c"), script)...)
	}
	launchers := []*proc{launch(hosts[0], "--rank=0 --procs-per-node=2"), launch(hosts[1], "--rank=1"), launch(hosts[2], "--rank=2")}
	launchers[0].says("generation 1")
	testcluster.Eventually(t, "two nodes to store their ranks' addresses", func() error {
		if strings.Count(login.run(nsd, "meta", "list", "--job=j", "--prefix=nsd/mpi/", "--json").exits(0), "/ranks/") < 2 {
			return errors.New("one has not")
		}
		return nil
	})
	var status struct{ Leader string }
	f.check(json.Unmarshal([]byte(login.run(nsd, "status", "--json").exits(0)), &status))
	f.check(servers[status.Leader].cmd.Process.Kill())
	f.write("go-init", "")
	f.write("go-1", "")
	f.awaitLines("steps", 8)
	f.equal("the first program", sorted(f.read("hello")), "rank 0 of 4: sum 6, app 0, 2 on this node\nrank 1 of 4: sum 6, app 0, 2 on this node\n"+
		"rank 2 of 4: sum 6, app 0, 1 on this node\nrank 3 of 4: sum 6, app 0, 1 on this node\n")
	f.equal("the segments that rank 0 maps", hosts[0].sh(`grep -o '/dev/shm/.*/sm_segment.*' /proc/$(cat pid0)/maps | sort -u | wc -l`), "2\n")

	hosts[2].sh("ip link set eth0 down") // so that its guardian tells nobody
	f.check(launchers[2].cmd.Process.Kill())
	launchers[0].says("timed out")
	launchers[2] = launch(login, "--rank=2")
	f.awaitLines("steps", 12)
	f.write("go-2", "")
	f.write("go-3", "")
	for _, p := range launchers {
		p.exits(0)
	}
	f.equal("the steps", strings.Join(slices.Compact(slices.Sorted(strings.Lines(f.read("steps")))), ""),
		"4 ranks start at step 0\n4 ranks start at step 1\nstep 1 on 4 ranks\nstep 2 on 4 ranks\nstep 3 on 4 ranks\n")
	f.equal("the shared memory that is left", hosts[0].sh("ls /dev/shm")+hosts[1].sh("ls /dev/shm"), "")
}

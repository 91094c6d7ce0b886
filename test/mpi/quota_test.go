package mpi

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

func TestARunningJobEndsThoughItsQuotaIsFull(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.nsd("namespace create team --quota 1MiB").exits(0)
	f.env = append(f.env, "NSD_NAMESPACE=team")
	const computes = pmi + `init; ask barrier_in; until [ -e full ]; do echo computes; sleep 0.1; done; `
	start := func(flags, script string) []*proc {
		line := "mpiexec --nodes 2 -n 2 " + flags + " bash -c"
		nodes := []*proc{f.nsd(line, computes+script), f.nsd(line, computes+script)}
		nodes[0].prints("computes")
		nodes[1].prints("computes")
		return nodes
	}
	finishing := start("--job finishes", `ask get_my_kvsname; ask "put ${answer##* } key=k$PMI_RANK value=v"; ask barrier_in; ask finalize`)
	aborting := start("--job aborts", `[ $PMI_RANK = 0 ] || ask "abort exitcode=7"; ask barrier_in`)
	stalling := start("--job stalls --stall-timeout 3s", `exec sleep 600`)

	team, err := client.New(client.Config{Addrs: f.cluster.Addrs(), Namespace: "team"})
	f.check(err)
	defer team.Close()
	for size, key := api.MaxValueBytes, 0; size > 0; key++ {
		if _, err := team.Meta().Put(t.Context(), fmt.Sprint(key), make([]byte, size)); errors.Is(err, api.NoSpace) {
			size /= 2
		} else {
			f.check(err)
		}
	}
	f.write("full", "")
	for node := range 2 {
		finishing[node].exits(0)
		aborting[node].fails(7, "called MPI_Abort with the code 7")
		stalling[node].fails(1, "stall")
	}
}

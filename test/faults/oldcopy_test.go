package faults

import (
	"errors"
	"os"
	"strings"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// putBackOldCopies has all servers but one forget a write, and go on without that
// one. When it returns it must find out that it answers differently.
// A tag is given twice, so this comes after all other checks.
func (b *testbed) putBackOldCopies() {
	witness, others := b.members[0], b.members[1:]
	assign := func(name string) {
		if _, err := b.admin.AssignTag(b.t.Context(), name); err != nil {
			b.t.Fatal(err)
		}
	}
	for _, n := range others {
		n.Kill()
		if err := os.CopyFS(n.Dir+"-old", os.DirFS(n.Dir)); err != nil {
			b.t.Fatal(err)
		}
		n.Start()
	}
	b.awaitWhole()
	assign("lost with the copies")
	b.cluster.WaitEqual()
	witness.Stop()
	b.cluster.KillAll()
	for _, n := range others {
		n.Dir += "-old"
		n.Start()
	}
	assign("given since")

	witness.Start()
	testcluster.Eventually(b.t, witness.ID+" to find out", func() error {
		if log := witness.Log(); !strings.Contains(log, "contradicts entry") && !strings.Contains(log, "states differ") {
			return errors.New("it has not")
		}
		return nil
	})
	witness.Wipe()
	b.pointAtCluster(witness)
	witness.Start()
	b.compareHashes()
}

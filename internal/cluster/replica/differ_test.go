package replica

import (
	"fmt"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestAServerThatTheLeaderContradictsStops(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		lost, since int // writes
		snapshots   bool
		trims       bool // the new leader
	}{
		"the leader's log is shorter":        {lost: 10, since: 1},
		"the leader's log is longer":         {lost: 1, since: 10},
		"the lost entries are in a snapshot": {lost: 300, since: 1, snapshots: true},
		"the leader sends a later snapshot":  {lost: 10, since: 300, trims: true},
	} {
		t.Run(name, func(t *testing.T) {
			cl := found(t, 3)
			a, b, c := cl.nodes[0], cl.nodes[1], cl.nodes[2]
			b.crash()
			old := b.copyFolder()
			c.crash()
			start(b)
			a.fill(0, tc.lost)
			ready(a)
			if tc.snapshots {
				if err := a.raft.Snapshot().Error(); err != nil {
					t.Fatal(err)
				}
			}
			a.crash()
			b.crash()
			b.config.DataDir = old
			start(b, c)
			for i := range tc.since {
				b.assigns(fmt.Sprint("since-", i), i)
			}
			for _, n := range []*node{b, c} {
				if ready(n); tc.trims {
					if err := n.snapshot(0); err != nil {
						t.Fatal(err)
					}
				}
			}

			start(a)
			a.stopsWith("contradicts entry", a.config.DataDir, "nsd recover")
			a.crash()
			a.isRefused("contradicts entry")
			a.wipe()
			start(a)
			whole(a, b, c)
		})
	}
}

func TestAServerThatComesBackComparesHashes(t *testing.T) {
	c := found(t, 3, calm)
	leader, rest := c.roles()
	odd, returning := rest[0], rest[1]
	ready(odd)
	odd.applier.checkpoints.applying.Lock()
	_, _, err := odd.machine.Apply(odd.machine.Index(), 0, entryOf(api.AssignTag{}))
	odd.applier.checkpoints.applying.Unlock()
	if err != nil {
		t.Fatal(err)
	}
	returning.crash()
	start(returning)
	returning.logs("states differ")

	odd.wipe()
	start(odd)
	whole(leader, odd, returning)
	if returning.compareHashes(); returning.differs.Load() {
		t.Error("it still finds a difference after the repair")
	}
}

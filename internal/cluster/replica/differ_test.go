package replica

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestAServerThatTheLeaderContradictsStops(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		lost, since int // writes
		snapshots   bool
		sameTerm    bool
		trims       bool // the new leader
	}{
		"the leader's log is shorter":        {lost: 10, since: 1},
		"the leader's log is longer":         {lost: 1, since: 10},
		"the lost entries are in a snapshot": {lost: 300, since: 1, snapshots: true},
		"the same, in one term":              {lost: 300, since: 1, snapshots: true, sameTerm: true},
		"the leader sends a later snapshot":  {lost: 10, since: 300, trims: true},
		"a later snapshot, in one term":      {lost: 10, since: 300, trims: true, sameTerm: true},
	} {
		t.Run(name, func(t *testing.T) {
			cl := found(t, 3)
			a, rest := cl.roles()
			b, c := rest[0], rest[1]
			if tc.sameTerm { // each side then elects a successor
				a, c = c, a
			}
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
			if tc.trims {
				ready(b, c)
				err := errors.Join(b.snapshot(0), c.snapshot(0))
				if _, moved := b.Transfer(t.Context(), ""); err != nil || moved != nil { // the first leader has entries ready for a
					t.Fatal(err, moved)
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
	if returning.comparer.compare(t.Context()); returning.comparer.differs.Load() {
		t.Error("it still finds a difference after the repair")
	}
}

package replica

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

// These faults start from a whole cluster, and have checks of their own.

// eventually returns the last error of a check that has not passed within limit.
func eventually(limit, gap time.Duration, check func() error) (err error) {
	for start := time.Now(); ; time.Sleep(gap) {
		if err = check(); err == nil || time.Since(start) > limit {
			return err
		}
	}
}

// missPromotion has one server down while a wiped one gets its vote, and then
// leaves a bare majority with both of them in it. That must serve.
func (s *simulation) missPromotion() {
	leader := s.leader()
	others := s.nodesBut(leader)
	promoted, behind := others[0], others[1]
	promoted.wipe()
	healDisk := promoted.slowDown()
	promoted.start()
	p, listed := promoted.process.Load(), server{}
	_ = eventually(time.Minute, time.Millisecond, func() error { // if it is never listed, settle says why
		if listed, _ = behind.process.Load().servers().byID(p.self.ID); listed.ID == "" {
			return errNoLeader
		}
		return nil
	})
	time.Sleep(10 * time.Millisecond) // for its acknowledgment to arrive
	listed, _ = behind.process.Load().servers().byID(p.self.ID)
	behind.kill()
	healDisk()
	defer behind.start()
	if eventually(10*time.Second, 50*time.Millisecond, p.Ready) != nil {
		return // the rest were no majority of the list as it was
	}
	if !listed.Voter {
		s.counts.add("slips", "missed promotion")
	}
	for _, n := range append([]*simNode{leader}, others[2:]...)[:(len(s.nodes())-1)/2] {
		n.kill()
		defer n.start()
	}
	behind.start()
	if err := eventually(time.Minute, 100*time.Millisecond, behind.process.Load().Ready); err != nil {
		s.violation(fmt.Errorf("a live majority does not serve: %w", err))
	}
}

// putBackOldCopies has all servers but one forget some writes, and go on without
// that one. When it returns, no two may answer differently and not know it.
// Tags are given twice, so this comes after the ledger's check.
func (s *simulation) putBackOldCopies() {
	witness := pick(s.plan, s.nodes())
	others := s.nodesBut(witness)
	for _, n := range others {
		n.kill()
		<-n.released
		s.violation(os.CopyFS(filepath.Join(s.dir, n.folder+"-old"), os.DirFS(filepath.Join(s.dir, n.folder))))
		n.start()
	}
	s.assignSome(witness, "lost")
	time.Sleep(pick(s.plan, []time.Duration{0, 2 * saveCommitGap, 2 * saveCommitGap}))
	witness.kill()
	for _, n := range others {
		n.kill()
	}
	for _, n := range others {
		n.folder, n.applied = n.folder+"-old", 0
		n.start()
	}
	s.assignSome(others[0], "since")
	witness.outvoted = true
	witness.start()
	p := witness.process.Load()
	s.violation(eventually(time.Minute, time.Second, func() error {
		if p.Err() != nil || p.comparer.differs.Load() {
			s.counts.add("slips", "found to differ")
		} else if v, err := p.Verify(s.ctx); err != nil || !v.Equal {
			return cmp.Or(err, fmt.Errorf("the servers differ, and none has found out: %+v", v))
		}
		return nil
	}))
}

func (s *simulation) assignSome(n *simNode, prefix string) {
	for i := range 1 + s.plan.below(20) {
		command := fsm.Command{Ops: []api.Op{api.AssignTag{Name: new(fmt.Sprint(prefix, i))}}}
		s.violation(eventually(time.Minute, 100*time.Millisecond, func() error {
			_, err := n.process.Load().Submit(s.ctx, command)
			return err
		}))
	}
}

package replica

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/state/notify"
)

// violation fails the run with err, unless it is nil or the run has failed already.
func (s *simulation) violation(err error) {
	if err != nil && s.ctx.Err() == nil && !s.t.Failed() {
		s.log.Error(err.Error())
		s.t.Error(err)
	}
}

func (s *simulation) watchIndex(p *simProcess) {
	for highest := uint64(0); p.ctx.Err() == nil; {
		changed, stop := p.state.Watch(notify.Index)
		index := p.machine.Index()
		if index < highest {
			s.violation(fmt.Errorf("went back: %s applied entry %d, and is now at %d", p.cfg.Name, highest, index))
		}
		highest = index
		select {
		case <-changed:
		case <-p.ctx.Done():
		}
		stop()
	}
}

// A simStage is how far a server has come. Its ID never returns to an earlier one.
type simStage int

const (
	unlisted simStage = iota
	nonvoter
	voter
	dismissed
)

// watchRosters checks that no process goes back on a list of servers that it has
// committed. One that is not yet committed may be overruled.
func (s *simulation) watchRosters() {
	committed := map[*simProcess]map[raft.ServerID]simStage{}
	for pause(s.ctx, 20*time.Millisecond) {
		synctest.Wait() // so that Raft's list and its indexes are of one moment
		for _, n := range s.nodes() {
			if p := n.process.Load(); p != nil {
				stages := s.stages(p, committed[p])
				if p.raft.AppliedIndex() == p.raft.LastIndex() {
					committed[p] = stages
				}
			}
		}
	}
}

func (s *simulation) stages(p *simProcess, before map[raft.ServerID]simStage) map[raft.ServerID]simStage {
	now := map[raft.ServerID]simStage{}
	for id := range before {
		if _, ok := s.dismissed.Load(server{ID: id}.name()); ok {
			now[id] = dismissed
		}
	}
	for _, listed := range p.servers() {
		if now[listed.ID] = nonvoter; listed.Voter {
			now[listed.ID] = voter
		}
	}
	for id, stage := range before {
		if now[id] < stage {
			s.violation(fmt.Errorf("went back: %s had %s at stage %d, and now lists %v", p.cfg.Name, id, stage, p.servers()))
		}
	}
	return now
}

// checkMajorityStored is for nodes that have just started after they all lost power.
func (s *simulation) checkMajorityStored(nodes []*simNode) {
	var applied uint64
	for _, n := range nodes {
		applied = max(applied, n.applied)
	}
	holders := slices.DeleteFunc(slices.Clone(nodes), func(n *simNode) bool { return n.stored < applied })
	if len(holders) <= len(nodes)/2 {
		s.violation(fmt.Errorf("not on a majority: entry %d was applied, and only %v have it", applied, namesOf(holders)))
	}
}

// equal reports why the nodes are not exactly the voters, all ready and with one hash.
func (s *simulation) equal() error {
	for _, n := range s.nodes() {
		if err := n.process.Load().Ready(); err != nil {
			return fmt.Errorf("%s: %w", n.name, err)
		}
	}
	v, err := s.leader().process.Load().Verify(s.ctx)
	if err != nil || v.Equal && len(v.Servers) == len(s.nodes()) {
		return err
	}
	for _, row := range v.Servers {
		if first := v.Servers[0].Hash; row.Hash != "" && first != "" && row.Hash != first {
			s.violation(fmt.Errorf("hashes differ: %+v", v))
		}
	}
	return fmt.Errorf("%+v", v)
}

// checkThickness fails a set of runs that met too little to prove anything.
func checkThickness(t *testing.T, c *simCounts) {
	want := map[string][]string{
		"messages":    {"cut short", "delayed", "outlived its connection", "repeated"},
		"mishaps":     append([]string{"reply", "submit", "readIndex", "admit"}, raftMessages...),
		"writes lost": {"append to the log", "write a snapshot"},
		"slips":       {"missed promotion", "found to differ"},
		"calls":       {"reads", "unknown"},
	}
	for _, f := range simFaults {
		want["faults"] = append(want["faults"], f.name)
	}
	for group, names := range want {
		for _, name := range names {
			if c.of(group)[name] == 0 {
				t.Errorf("too thin to prove anything: no %q among the %s", name, group)
			}
		}
	}
}

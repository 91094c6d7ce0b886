package replica

import (
	"cmp"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

// The times here are virtual, and so do not depend on the machine.

func TestSimulatedSilentLeaderIsReplacedBeforeTheTimeout(t *testing.T) {
	const rounds, limit = 6, 330 * time.Millisecond
	simulate(t, 1, newSimCounts(), func(s *simulation) {
		s.net.reliable = true
		s.found()
		for round := range rounds {
			if round == rounds/2 {
				s.startCallers()
			}
			time.Sleep(s.plan.between(time.Second, 2*time.Second))
			s.awaitUsualLimits()
			term, survivor := s.highestTerm(), s.follower().process.Load()
			heal, start := s.net.cut(false, around(s.leader().name)), time.Now()
			outcome, err := survivor.Submit(s.ctx, fsm.Command{Ops: []api.Op{api.CreateName{}}, Key: fmt.Sprint(round)})
			took := time.Since(start)
			if s.t.Log(took); err != nil || outcome.Err != nil || took > limit {
				s.t.Errorf("round %d: the next write took %v, and ended in %v, %v", round, took, err, outcome.Err)
			}
			heal()
			if s.settle(); s.highestTerm() != term+1 {
				s.t.Errorf("round %d: the term went from %d to %d", round, term, s.highestTerm())
			}
		}
		s.calm.Store(true)
	})
}

// NSD_SIM_STEADY=10m runs each case for longer.
func TestSimulatedLiveLeaderIsKept(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("NSD_SIM_STEADY"), "20s"))
	if err != nil {
		t.Fatal("NSD_SIM_STEADY: ", err)
	}
	between := func(a, b *simNode) func(from, to string) bool {
		return func(from, to string) bool { return from == a.name && to == b.name || from == b.name && to == a.name }
	}
	slowDisks := func(s *simulation) {
		for _, n := range s.nodes() {
			n.slowDown()
		}
	}
	for name, test := range map[string]struct {
		delay time.Duration
		fault func(*simulation)
	}{
		"delay":                {50 * time.Millisecond, func(*simulation) {}},
		"slow disks":           {0, slowDisks},
		"delay and slow disks": {50 * time.Millisecond, slowDisks},
		"a dead link":          {0, func(s *simulation) { s.net.cut(false, between(s.leader(), s.follower())) }},
		"a link that comes and goes": {0, func(s *simulation) {
			link := between(s.leader(), s.follower())
			for pause(s.ctx, s.plan.between(10*time.Millisecond, 2*time.Second)) {
				heal := s.net.cut(false, link)
				pause(s.ctx, s.plan.between(10*time.Millisecond, 2*time.Second))
				heal()
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			simulate(t, 1, newSimCounts(), func(s *simulation) {
				s.net.reliable, s.net.delay = true, test.delay
				s.found()
				s.startCallers()
				time.Sleep(2 * time.Second)
				term, writes := s.highestTerm(), s.counts.of("calls")["writes"]
				go test.fault(s)
				time.Sleep(length)
				s.calm.Store(true)
				if writes = s.counts.of("calls")["writes"] - writes; s.highestTerm() != term || writes < int(length.Seconds()) {
					s.t.Errorf("the term went from %d to %d, over %d writes", term, s.highestTerm(), writes)
				}
			})
		})
	}
}

// awaitUsualLimits waits until the followers have forgotten the gaps of a link that was healed.
func (s *simulation) awaitUsualLimits() {
	for _, n := range s.nodesBut(s.leader()) {
		d := n.process.Load().failover.silence
		raised := func() bool {
			d.mu.Lock()
			defer d.mu.Unlock()
			return d.limit > electionTimeout/2
		}
		for start := time.Now(); raised(); time.Sleep(time.Second) {
			if time.Since(start) > time.Minute {
				s.t.Fatalf("the limit of %s stays raised", n.name)
			}
		}
	}
}

func (s *simulation) highestTerm() (term uint64) {
	for _, n := range s.nodes() {
		term = max(term, n.process.Load().raft.CurrentTerm())
	}
	return term
}

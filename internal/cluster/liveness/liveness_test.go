package liveness

import (
	"math/rand/v2"
	"testing"

	"github.com/nsd/nsd/internal/state"
)

const (
	ttlMs  = 1000
	stepMs = 10
)

var who = state.Timed{Lease: 1}

// A run is one member under a series of leaders, with a log that commits at once.
type run struct {
	tracker  Tracker
	nowMs    int64 // on the current leader's clock
	silentMs int64 // as logged
	entries  int
	dead     bool
}

func (r *run) elect() {
	r.tracker, r.nowMs = Tracker{}, 0
	r.tracker.Watch(who, state.Timing{TTLMs: ttlMs, SilentMs: r.silentMs}, 0)
}

func (r *run) heartbeat() {
	if mark := r.tracker.Heartbeat(who, r.nowMs); mark != 0 {
		r.silentMs = 0
		r.entries++
		r.tracker.Clear(who, mark)
	}
}

func (r *run) step() {
	r.nowMs += stepMs
	r.tracker.Sweep(r.nowMs, 1, func(state.Timed) bool { return !r.dead }, func(_ state.Timed, forMs int64) {
		r.silentMs, r.dead = forMs, forMs >= ttlMs
		r.entries++
	})
}

func TestASteadyLeaderLogsOnlyTheTimeout(t *testing.T) {
	var r run
	for r.elect(); r.nowMs < 20*ttlMs; r.step() {
		if r.nowMs%(ttlMs-stepMs) == 0 { // as late as is allowed
			r.heartbeat()
		}
	}
	r.heartbeat()
	last := r.nowMs
	for !r.dead {
		r.step()
	}
	if r.nowMs-last != ttlMs || r.entries != 1 {
		t.Errorf("timed out after %d ms and %d entries", r.nowMs-last, r.entries)
	}
	if r.step(); r.tracker.Len() != 0 {
		t.Error("it is still watched")
	}
}

func TestElectionsNeitherCauseNorPreventATimeout(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var r run
		var silentMs, termMs int64 // under any leader
		for step := 0; !r.dead; step++ {
			if r.nowMs >= termMs {
				r.elect()
				termMs = ttlMs/2 + random.Int64N(ttlMs)
			}
			if step < 1000 && random.IntN(30) == 0 {
				r.heartbeat()
				silentMs = 0
			}
			r.step()
			silentMs += stepMs
			if r.dead && silentMs < ttlMs || silentMs > 4*ttlMs {
				t.Fatalf("seed %d: after %d ms of silence, dead is %v", seed, silentMs, r.dead)
			}
		}
	}
}

func TestAReportThatFollowsAHeartbeatNeedsAnother(t *testing.T) {
	r := run{silentMs: ttlMs / 2}
	r.elect()
	mark := r.tracker.Heartbeat(who, 0)
	r.tracker.Sweep(ttlMs, 1, func(state.Timed) bool { return true }, func(state.Timed, int64) {})
	r.tracker.Clear(who, mark)
	if mark == 0 || r.tracker.Heartbeat(who, ttlMs) == 0 {
		t.Error("a heartbeat may pass a report of the member's silence")
	}
}

package replica

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// lateAnswers is how long a call that cannot be repeated still waits for a
// leader that has been replaced.
const lateAnswers = time.Second

// A view is who leads in one term, as far as this server knows.
type view struct {
	leader server // zero if nobody does
	term   uint64
	lead   *leadership // set if this server does

	ctx     context.Context // ends when the view does
	end     context.CancelFunc
	lateCtx context.Context // ends lateAnswers after that
}

func newView(parent context.Context, leader server, term uint64) *view {
	v := &view{leader: leader, term: term}
	ctx, end := context.WithCancel(parent)
	lateCtx, lateEnd := context.WithCancel(parent)
	v.ctx, v.lateCtx = ctx, lateCtx
	v.end = func() {
		end()
		time.AfterFunc(lateAnswers, lateEnd)
	}
	return v
}

func (v *view) hasLeader() bool { return v.leader.ID != "" }

func (r *Replica) hasLeader() bool { return r.view.Load().hasLeader() }

// trackLeader keeps the view current. Raft drops the events that are not taken
// in time, so they serve only as a reason to look.
func (r *Replica) trackLeader() {
	events := make(chan raft.Observation, 1)
	r.raft.RegisterObserver(raft.NewObserver(events, false, nil))
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for lastLed := time.Now(); ; {
		if r.refreshView().hasLeader() {
			lastLed = time.Now()
			r.cutOff.reset()
		} else if time.Since(lastLed) >= holdTime && r.cutOff.trip() && r.joiner.identity.Load().Admitted {
			r.log.Warn("there is no leader; a majority of the servers must be up and reach each other")
		}
		select {
		case <-r.ctx.Done():
			r.cutOff.trip()
			return
		case <-events:
		case <-ticker.C:
		}
	}
}

func (r *Replica) refreshView() *view {
	address, _ := r.raft.LeaderWithID()
	leader, term := serverAt(address), r.raft.CurrentTerm()
	if r.store.Stalled() { // Raft's main loop is stuck, and what it says is old
		leader = server{}
	}
	old := r.view.Load()
	if leader == old.leader && term == old.term {
		return old
	}
	v := newView(r.ctx, leader, term)
	switch leader.ID {
	case "":
	case r.self.ID:
		v.lead = newLeadership(r, v)
		r.running.Go(v.lead.run)
	default:
		r.running.Go(func() { r.failover.watchLeader(r.ctx, v) })
	}
	r.view.Store(v)
	old.end()
	if v.hasLeader() {
		r.metrics.elections.Inc()
		r.log.Info("a leader is known", "leader", leader.name(), "term", term)
	}
	return v
}

// LeaderHTTP returns the leader's HTTP address if another server leads.
func (r *Replica) LeaderHTTP() string {
	if v := r.view.Load(); v.lead == nil {
		return v.leader.HTTP
	}
	return ""
}

// CutOff returns a channel that is closed once the server has known no leader for
// as long as a request is held, or has stopped.
func (r *Replica) CutOff() <-chan struct{} {
	r.cutOff.mu.Lock()
	defer r.cutOff.mu.Unlock()
	return r.cutOff.signal
}

type cutOff struct {
	mu     sync.Mutex
	signal chan struct{}
	open   bool
}

func (c *cutOff) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.open {
		c.signal, c.open = make(chan struct{}), true
	}
}

// trip reports whether it closed the signal just now.
func (c *cutOff) trip() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.open {
		return false
	}
	close(c.signal)
	c.open = false
	return true
}

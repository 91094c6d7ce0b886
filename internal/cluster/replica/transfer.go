package replica

import (
	"context"
	"time"

	"github.com/nsd/nsd/api"
)

var transferCall = leaderCall[string, string]{"transfer", (*leadership).transfer}

// Transfer hands the lead to the named server or, if name is empty, to the one
// that is best placed. It returns the new leader's name.
func (r *Replica) Transfer(ctx context.Context, name string) (string, error) {
	return transferCall.do(ctx, r, name != "", name)
}

// Leave prepares the server to stop: it takes no more turns, and hands over the
// lead if it has it and someone can take it.
func (r *Replica) Leave() {
	r.leaving.Store(true)
	v := r.view.Load()
	if v.lead == nil || r.ctx.Err() != nil {
		return
	}
	within(holdTime, func() {
		if _, err := v.lead.transfer(r.ctx, ""); err != nil {
			r.log.Debug("stopping with no handover", "cause", err)
		}
	})
}

func (r *Replica) isLeaving() bool { return r.leaving.Load() }

func (l *leadership) transfer(ctx context.Context, name string) (string, error) {
	if name == l.r.cfg.Name {
		_, err := l.readIndex(ctx)
		return name, err
	}
	target, err := l.transferTarget(ctx, name)
	if err != nil {
		return "", err
	}
	// With no entry in flight, no write is left in doubt. And with a target that
	// has the whole log, Raft skips the step in which a transfer can get stuck.
	l.turn.Lock()
	defer l.turn.Unlock()
	if !l.catchesUp(ctx, target, l.r.raft.LastIndex(), func(r report) uint64 { return r.LastIndex }) {
		return "", api.Unavailable.Errorf("the server %q is too far behind to lead; retry", target.name())
	}
	if err := await(l.r.ctx, l.r.raft.LeadershipTransferToServer(target.ID, target.address())); err != nil {
		return "", api.Unavailable.Errorf("the server %q did not take over: %v; retry", target.name(), err)
	}
	successor, err := l.r.leaderAfter(ctx, l.term)
	if err == nil && name != "" && successor != name {
		err = api.Unavailable.Errorf("the server %q won the election, not %q; retry", successor, name)
	}
	return successor, err
}

// transferTarget returns the named server if it can lead, or else the best that can.
func (l *leadership) transferTarget(ctx context.Context, name string) (server, error) {
	servers := l.r.servers().without(l.r.self.ID)
	refusal := api.Conflict.Errorf("no other voter is up to take the lead")
	if name != "" {
		s, err := servers.byName(name)
		if err != nil {
			return s, err
		}
		servers = serverList{s}
		refusal = api.Conflict.Errorf("the server %q is down or not a voter, and cannot lead", name)
	}
	var best server
	reports := l.r.reports(ctx, servers)
	for _, s := range servers {
		report := reports[s.ID].reply
		if s.Voter && reports.answered(s) && !report.Leaving && report.LastIndex > reports[best.ID].reply.LastIndex {
			best = s
		}
	}
	if best.ID == "" {
		return best, refusal
	}
	return best, nil
}

// leaderAfter waits for a leader of a later term, and returns its name.
func (r *Replica) leaderAfter(ctx context.Context, term uint64) (string, error) {
	timeout := time.After(holdTime)
	for r.ctx.Err() == nil {
		v := r.view.Load()
		if v.term > term && v.hasLeader() {
			return v.leader.name(), nil
		}
		select {
		case <-v.ctx.Done():
		case <-timeout:
			return "", errNoLeader
		case <-ctx.Done():
			return "", errNoLeader
		}
	}
	return "", errNoLeader
}

package replica

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
)

// catchUpTime is how soon a non-voter must reach the commit index to get a vote.
const catchUpTime = time.Second

var (
	admitCall  = leaderCall[joinRequest, struct{}]{"admit", changing((*leadership).admit)}
	removeCall = leaderCall[string, struct{}]{"remove", changing((*leadership).remove)}
)

// changing runs changes of the servers or the format one at a time, and only on a true leader.
func changing[Request any](change func(*leadership, context.Context, Request) error,
) func(*leadership, context.Context, Request) (struct{}, error) {
	return func(l *leadership, ctx context.Context, req Request) (struct{}, error) {
		l.changes.Lock()
		defer l.changes.Unlock()
		if _, err := l.readIndex(ctx); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, change(l, ctx, req)
	}
}

// admit takes a joining server as far towards being a voter as it can: its former
// self goes out, it comes in with no vote, it catches up, and it gets a vote.
func (l *leadership) admit(ctx context.Context, a joinRequest) error {
	s := a.Server
	listed, known := l.r.servers().byID(s.ID)
	switch {
	case listed == s:
		return nil
	case !known && a.Returning:
		return errRemoved(s)
	case !known && l.r.cfg.foundsAlone():
		return errAlone(l.r.self, s)
	case known && listed.address() != s.address() && l.runsAsListed(ctx, listed):
		return api.Conflict.Errorf("the server %q is running at %s, and this data folder is a copy of its own; "+
			"start this server with an empty one and another --id", s.name(), listed.Raft)
	}
	// The request may be an old one, so the server says how it is now.
	switch now, err := l.r.reportOf(ctx, s); {
	case err != nil:
		return api.Unavailable.Errorf("the leader cannot reach %q at its advertised address: %s",
			s.name(), api.AsError(err).Message)
	case !known && now.Returning:
		return errRemoved(s)
	case now.Format < l.r.machine.Format():
		return api.Conflict.Errorf("the cluster is at format %d, and this release of nsd reads only format %d; "+
			"start the server %q with a newer one", l.r.machine.Format(), now.Format, s.name())
	}
	if !known {
		if err := l.removeReplaced(ctx, s); err != nil {
			return err
		}
		l.r.log.Info("adding a server", "server", s.name(), "raft", s.Raft)
	}
	if listed.address() != s.address() { // this leaves a voter its vote
		if err := l.awaitChange(l.r.raft.AddNonvoter(s.ID, s.address(), 0, 0)); err != nil || listed.Voter {
			return err
		}
	}
	if !l.catchesUp(ctx, s, l.r.raft.CommitIndex(), func(r report) uint64 { return r.Applied }) {
		return api.Unavailable.Errorf("the server %q is still catching up", s.name())
	}
	return l.awaitChange(l.r.raft.AddVoter(s.ID, s.address(), 0, 0))
}

func errRemoved(s server) error {
	return api.NotFound.Errorf("the server %q was removed from its cluster; "+
		"to add it again, start it with an empty data folder and --join", s.name())
}

// runsAsListed tells a twin from a server whose old address still leads to it.
func (l *leadership) runsAsListed(ctx context.Context, listed server) bool {
	report, err := l.r.reportOf(ctx, listed)
	return err == nil && report.Self.address() == listed.address()
}

// removeReplaced removes the servers whose name or address a new one has.
func (l *leadership) removeReplaced(ctx context.Context, s server) error {
	for _, old := range l.r.servers() {
		if old.name() != s.name() && old.Raft != s.Raft {
			continue
		}
		if _, err := l.r.reportOf(ctx, old); err == nil {
			return api.Conflict.Errorf("the server %q is running at %s; give this server another --id, or stop that one",
				old.name(), old.Raft)
		}
		if err := l.removeServer(ctx, old); err != nil {
			return api.Unavailable.Errorf("%s", api.AsError(err).Message)
		}
	}
	return nil
}

// catchesUp reports whether a server's position reaches index within catchUpTime.
func (l *leadership) catchesUp(ctx context.Context, s server, index uint64, progress func(report) uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	for ok := true; ok; ok = pause(ctx, 5*time.Millisecond) {
		if report, err := l.r.reportOf(ctx, s); err == nil && progress(report) >= index {
			return true
		}
	}
	return false
}

// Remove takes a server out of the cluster, unless the rest would have no quorum.
func (r *Replica) Remove(ctx context.Context, name string) error {
	_, err := removeCall.do(ctx, r, false, name)
	return err
}

func (l *leadership) remove(ctx context.Context, name string) error {
	s, err := l.r.servers().byName(name)
	if err != nil {
		return err
	}
	return l.removeServer(ctx, s)
}

func (l *leadership) removeServer(ctx context.Context, s server) error {
	rest := l.r.servers().without(s.ID)
	if reports := l.r.reports(ctx, rest); rest.margin(reports.answered) < 0 {
		return api.Conflict.Errorf("without %q, too few voters are up for a quorum; "+
			"add a server, or first bring back or remove those that are down", s.name())
	}
	if s.ID == l.r.self.ID { // leave it to a successor, so that there is no gap
		if _, err := l.transfer(ctx, ""); err != nil {
			return err
		}
		return errNotLeader
	}
	l.r.log.Info("removing a server", "server", s.name(), "raft", s.Raft)
	return l.awaitChange(l.r.raft.RemoveServer(s.ID, 0, 0))
}

// awaitChange waits until a change of the servers is committed.
func (l *leadership) awaitChange(change raft.Future) error { return classify(await(l.ctx, change)) }

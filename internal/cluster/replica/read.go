package replica

import (
	"context"
	"errors"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/notify"
)

var readIndexCall = leaderCall[struct{}, uint64]{"readIndex",
	func(l *leadership, ctx context.Context, _ struct{}) (uint64, error) { return l.readIndex(ctx) },
}

// Sync returns once this node's machine holds every write that was acknowledged,
// or seen on any node, before the call. What is read next is linearizable.
func (r *Replica) Sync(ctx context.Context) error {
	if err := r.leaveFormat1(ctx); err != nil {
		return err
	}
	return r.sync(ctx)
}

// sync is Sync at any format.
func (r *Replica) sync(ctx context.Context) error {
	index, err := readIndexCall.do(ctx, r, true, struct{}{})
	if err != nil {
		return asUnavailable(err)
	}
	return r.reach(ctx, index)
}

// asUnavailable is for a request that changes nothing, whose outcome is never in doubt.
func asUnavailable(err error) error {
	if errors.Is(err, api.OutcomeUnknown) {
		return api.Unavailable.Errorf("%s; retry", api.AsError(err).Message)
	}
	return err
}

// readIndex returns an index that covers every write committed before the call.
// It is the commit index and not the applied one, as a follower may apply first.
func (l *leadership) readIndex(ctx context.Context) (uint64, error) {
	if err := l.await(ctx, l.opened); err != nil {
		return 0, err
	}
	index := l.r.raft.CommitIndex()
	return index, l.confirm(ctx)
}

// catchUp is Sync for what runs on the leader.
func (l *leadership) catchUp(ctx context.Context) error {
	index, err := l.readIndex(ctx)
	if err != nil {
		return err
	}
	return l.r.reach(ctx, index)
}

// reach waits until the machine has applied index.
func (r *Replica) reach(ctx context.Context, index uint64) error {
	if r.machine.Index() >= index {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, holdTime)
	defer cancel()
	for ctx.Err() == nil {
		changed, stop := r.state.Watch(notify.Index)
		reached := r.machine.Index() >= index
		if !reached {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		if stop(); reached {
			return nil
		}
	}
	return api.Unavailable.Errorf("the server %q is still catching up; retry, or ask another", r.cfg.Name)
}

// Ready reports why this node should not be sent requests, if it should not.
func (r *Replica) Ready() error {
	switch {
	case r.leaving.Load() || r.ctx.Err() != nil:
		return api.Unavailable.Errorf("%v", errClosed)
	case !r.isVoter() || !r.joiner.identity.Load().Admitted:
		return api.Unavailable.Errorf("the server has not yet joined its cluster")
	case !r.view.Load().hasLeader():
		return errNoLeader
	}
	ctx, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	return r.sync(ctx) // also at format 1, where the next server is replaced only once this one is ready
}

func (r *Replica) isVoter() bool {
	s, _ := r.servers().byID(r.self.ID)
	return s.Voter
}

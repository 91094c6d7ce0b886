package replica

import (
	"context"
	"errors"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/peer"
)

const (
	// forwardTimeout covers a leader that sends heartbeats and answers nothing.
	forwardTimeout = 10 * time.Second
	retryPause     = 20 * time.Millisecond
)

var (
	errNoLeader  = api.Unavailable.Errorf("there is no leader; check that a majority of the servers is up, then retry")
	errNotLeader = api.Unavailable.Errorf("the leader has changed; retry")
)

// A leaderCall is something that only the leader can do, and any server can ask for.
type leaderCall[Request, Reply any] struct {
	name   string
	handle func(*leadership, context.Context, Request) (Reply, error)
}

// forLeader is a request to the leader of one term. One that is delayed past an
// election is refused, since its sender has moved on.
type forLeader[Request any] struct {
	Term    uint64
	Request Request
}

func (c leaderCall[Request, Reply]) method() peer.Method[forLeader[Request], Reply] {
	return peer.Method[forLeader[Request], Reply]{Name: c.name}
}

// serve has r answer the call whenever it leads.
func (c leaderCall[Request, Reply]) serve(r *Replica) {
	c.method().Handle(r.net, func(ctx context.Context, req forLeader[Request]) (reply Reply, err error) {
		v := r.view.Load()
		if v.lead == nil || v.term != req.Term {
			return reply, errNotLeader
		}
		return c.handle(v.lead, ctx, req.Request)
	})
}

// do runs the call on the leader, wherever that is.
func (c leaderCall[Request, Reply]) do(ctx context.Context, r *Replica, repeatable bool, req Request) (Reply, error) {
	return atLeader(ctx, r, repeatable, func(v *view) (Reply, error) {
		if v.lead != nil {
			return c.handle(v.lead, ctx, req)
		}
		return c.forward(ctx, r, v, repeatable, req)
	})
}

func (c leaderCall[Request, Reply]) forward(ctx context.Context, r *Replica, v *view, repeatable bool, req Request,
) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	worthwhile := v.lateCtx
	if repeatable {
		worthwhile = v.ctx
	}
	defer context.AfterFunc(worthwhile, cancel)()
	return c.method().Call(ctx, r.net, v.leader.target(), forLeader[Request]{v.term, req})
}

// atLeader tries a request on one leader after another for up to holdTime, so
// that an election is a pause. It tries again only if the request was certainly
// not applied, or is repeatable.
func atLeader[Reply any](ctx context.Context, r *Replica, repeatable bool, try func(*view) (Reply, error),
) (reply Reply, err error) {
	giveUp := time.Now().Add(holdTime)
	var doubt error // from a try that may have been applied
	for {
		v := r.view.Load()
		wait := time.Until(giveUp)
		if err = errNoLeader; v.hasLeader() {
			reply, err = try(v)
			wait = min(time.Until(giveUp), retryPause)
		}
		switch {
		case errors.Is(err, api.OutcomeUnknown) && repeatable:
			doubt = err
		case errors.Is(err, api.Unavailable):
		case errors.Is(err, api.Overloaded) && doubt != nil:
			return reply, doubt
		default:
			return reply, err
		}
		select {
		case <-v.ctx.Done():
		case <-time.After(wait):
		case <-ctx.Done():
		}
		if ctx.Err() != nil || r.ctx.Err() != nil || !time.Now().Before(giveUp) {
			if doubt != nil {
				err = doubt
			}
			return reply, err
		}
	}
}

// handleCalls sets up all that this server answers for the others.
func (r *Replica) handleCalls() {
	submitCall.serve(r)
	readIndexCall.serve(r)
	heartbeatCall.serve(r)
	renewCall.serve(r)
	admitCall.serve(r)
	removeCall.serve(r)
	transferCall.serve(r)
	upgradeCall.serve(r)
	checkpointCall.serve(r)
	introMethod.Handle(r.net, r.joiner.introduce)
	joinMethod.Handle(r.net, r.forwardJoin)
	reportMethod.Handle(r.net, r.report)
	probeMethod.Handle(r.net, r.failover.answerProbe)
	hashMethod.Handle(r.net, r.hashAt)
	termsMethod.Handle(r.net, r.applier.terms.list)
}

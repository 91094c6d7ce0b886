package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/peer"
)

const (
	searchPause = 50 * time.Millisecond
	joinPause   = 250 * time.Millisecond
)

var joinMethod = peer.Method[joinRequest, struct{}]{Name: "join", Intro: true}

// A joiner founds or finds a replica's cluster, and keeps the replica listed in it.
type joiner struct{ *Replica }

// A joinRequest asks that a server be a voter, at its present addresses.
type joinRequest struct {
	Server server
	// Returning says that it has been listed. If it is not now, it was removed.
	Returning bool
}

// run finds the node's cluster, and then sees to it that the cluster lists the
// node as it is, or that the node stops.
func (j joiner) run() {
	waiting := warning{log: j.log, message: "waiting for the cluster", since: time.Now()}
	for j.identity.Load().Cluster == "" {
		if err := j.findCluster(); err != nil {
			if waiting.about(err); !pause(j.ctx, searchPause) {
				return
			}
		}
	}
	if err := j.enter(); err != nil {
		j.stop(err)
		return
	}
	for ok := true; ok; ok = pause(j.ctx, joinPause) {
		admitted := j.identity.Load().Admitted
		if admitted && j.view.Load().hasLeader() && slices.Contains(j.servers(), j.self) || j.leaving.Load() {
			continue
		}
		switch err := j.request(); {
		case errors.Is(err, api.NotFound), errors.Is(err, api.Conflict):
			j.stop(errors.New(api.AsError(err).Message))
		case err != nil && !admitted:
			waiting.about(err)
		case err == nil && !admitted:
			id := *j.identity.Load()
			id.Admitted = true
			if j.saveIdentity(id) == nil {
				j.log.Info("joined the cluster", "cluster", id.Cluster)
			}
		}
	}
}

// request sends this node's joinRequest to the leader or, if it knows none, through
// any server that it has heard of.
func (j joiner) request() error {
	mine := joinRequest{Server: j.self, Returning: j.wasListed()}
	if j.view.Load().hasLeader() {
		_, err := j.forward(j.ctx, mine)
		return err
	}
	contacts, err := j.contacts()
	for _, s := range append(j.servers().without(j.self.ID), contacts...) {
		ctx, cancel := context.WithTimeout(j.ctx, holdTime)
		_, err = joinMethod.Call(ctx, j.net, peer.Target{Addr: s.Raft}, mine)
		cancel()
		if !errors.Is(err, api.Unavailable) && !errors.Is(err, api.OutcomeUnknown) {
			return err
		}
	}
	if err == nil {
		err = errNoLeader
	}
	return err
}

// forward tries once. The sender has others to ask, and should hear why it
// is not admitted before it gives up on this one.
func (j joiner) forward(ctx context.Context, a joinRequest) (struct{}, error) {
	switch v := j.view.Load(); {
	case v.lead != nil:
		return admitCall.handle(v.lead, ctx, a)
	case v.hasLeader():
		return admitCall.forward(ctx, j.Replica, v, true, a)
	}
	return struct{}{}, errNoLeader
}

// A warning logs why a node is waiting: not at first, when waiting is normal,
// and then only now and again.
type warning struct {
	log     *slog.Logger
	message string
	since   time.Time
}

func (w *warning) about(err error) {
	const grace, gap = 2 * time.Second, 30 * time.Second
	if time.Since(w.since) >= grace {
		w.log.Warn(w.message, "cause", fmt.Sprint(err))
		w.since = time.Now().Add(gap)
	}
}

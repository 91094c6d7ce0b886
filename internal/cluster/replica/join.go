package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/peer"
	"github.com/nsd/nsd/internal/cluster/storage"
)

const (
	searchPause = 50 * time.Millisecond
	joinPause   = 250 * time.Millisecond
)

var joinMethod = peer.Method[joinRequest, struct{}]{Name: "join", Intro: true}

// A joiner founds or finds a replica's cluster, and keeps the replica listed in it.
type joiner struct {
	replica joinable
	self    server
	net     *peer.Network
	log     *slog.Logger
	began   time.Time

	// As in [Config].
	peers     map[string]string
	discover  func(context.Context) ([]string, error)
	maxFormat int
	restored  bool // the folder holds old state, from which to found a cluster

	identity      atomic.Pointer[storage.Identity]
	storeIdentity func(storage.Identity) error
	// listed says that a committed configuration has had this server, if only with no
	// vote. The latest one proves nothing, as an election may overrule it.
	listed atomic.Bool
}

// joinable is what a joiner needs of its replica.
type joinable interface {
	servers() serverList
	hasLeader() bool
	isLeaving() bool
	isQuorum() bool
	campaign()
	forwardJoin(context.Context, joinRequest) (struct{}, error)
}

func newJoiner(r *Replica, id storage.Identity) *joiner {
	j := &joiner{
		replica: r, self: r.self, net: r.net, log: r.log, began: time.Now(), storeIdentity: r.store.SaveIdentity,
		peers: r.cfg.Peers, discover: r.cfg.Discover, maxFormat: r.cfg.maxFormat, restored: r.store.Seeded(),
	}
	j.identity.Store(&id)
	return j
}

// wasListed reports whether the cluster has ever had this server.
func (j *joiner) wasListed() bool { return j.identity.Load().Admitted || j.listed.Load() }

// A joinRequest asks that a server be a voter, at its present addresses.
type joinRequest struct {
	Server server
	// Returning says that it has been listed. If it is not now, it was removed.
	Returning bool
}

// run finds the server's cluster, and then keeps the server listed there as it is.
// It returns why the server must stop, or nil when ctx ends.
func (j *joiner) run(ctx context.Context, f founder) error {
	waiting := warning{log: j.log, message: "waiting for the cluster", since: j.began}
	for j.identity.Load().Cluster == "" {
		if err := j.findCluster(ctx); errors.Is(err, api.Conflict) {
			return errors.New(api.AsError(err).Message)
		} else if err != nil {
			if waiting.about(err); !pause(ctx, searchPause) {
				return nil
			}
		}
	}
	if err := f.found(ctx, j.identity.Load().Founders); err != nil {
		return err
	}
	j.net.Enter(j.identity.Load().Cluster)
	if j.replica.isQuorum() {
		j.replica.campaign() // a cluster of one has nobody to wait for
	}
	for ok := true; ok; ok = pause(ctx, joinPause) {
		admitted := j.identity.Load().Admitted
		if admitted && j.replica.hasLeader() && slices.Contains(j.replica.servers(), j.self) || j.replica.isLeaving() {
			continue
		}
		switch err := j.request(ctx); {
		case errors.Is(err, api.NotFound), errors.Is(err, api.Conflict):
			return errors.New(api.AsError(err).Message)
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
	return nil
}

// request sends this server's joinRequest to the leader or, if it knows none, through
// any server that it has heard of.
func (j *joiner) request(ctx context.Context) error {
	mine := joinRequest{Server: j.self, Returning: j.wasListed()}
	if j.replica.hasLeader() {
		_, err := j.replica.forwardJoin(ctx, mine)
		return err
	}
	contacts, err := j.contacts(ctx)
	for _, s := range append(j.replica.servers().without(j.self.ID), contacts...) {
		ctx, cancel := context.WithTimeout(ctx, holdTime)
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

// forwardJoin tries once. The sender has others to ask, and should hear why it
// is not admitted before it gives up on this one.
func (r *Replica) forwardJoin(ctx context.Context, a joinRequest) (struct{}, error) {
	switch v := r.view.Load(); {
	case v.lead != nil:
		return admitCall.handle(v.lead, ctx, a)
	case v.hasLeader():
		return admitCall.forward(ctx, r, v, true, a)
	}
	return struct{}{}, errNoLeader
}

// A warning logs why a server is waiting: not at first, when waiting is normal,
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

package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/peer"
	"github.com/nsd/nsd/internal/storage"
)

var introMethod = peer.Method[struct{}, intro]{Name: "intro", Intro: true}

// An intro is what a node tells one that is looking for its cluster.
type intro struct {
	Self     server
	Peers    map[string]string
	Cluster  string
	Founders []byte
}

func (r *Replica) introduce(context.Context, struct{}) (intro, error) {
	id := r.identity.Load()
	return intro{Self: r.self, Peers: r.cfg.Peers, Cluster: id.Cluster, Founders: id.Founders}, nil
}

// findCluster gives an empty node a cluster, or says what it is waiting for.
//
// An empty node may be one that was wiped, so it founds a cluster only if every
// one of its peers answers that it is empty too. The first of them by name does
// the founding, and the others learn of it from whoever knows.
func (r *Replica) findCluster() error {
	contacts, err := r.contacts()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	answers := gather(contacts, func(s server) (intro, error) {
		return introMethod.Call(ctx, r.net, peer.Target{Addr: s.Raft}, struct{}{})
	})
	var founded intro
	for _, a := range answers {
		if a.reply.Cluster != "" && founded.Cluster != "" && a.reply.Cluster != founded.Cluster {
			return fmt.Errorf("%s and %s are of different clusters", a.reply.Self.Raft, founded.Self.Raft)
		}
		if a.reply.Cluster != "" && founded.Founders == nil {
			founded = a.reply
		}
	}
	if founded.Cluster != "" {
		return r.adopt(founded.Cluster, founded.Founders)
	}
	founders, err := r.founders(contacts, answers)
	if err != nil {
		return err
	}
	return r.adopt(storage.RandomID(), raft.EncodeConfiguration(founders))
}

// founders returns the first configuration, if it is for this node to found it.
func (r *Replica) founders(contacts roster, answers map[raft.ServerID]answer[intro]) (raft.Configuration, error) {
	config := raft.Configuration{Servers: []raft.Server{r.self.inRaft()}}
	for _, s := range contacts {
		switch a := answers[s.ID]; {
		case a.err != nil:
			return config, a.err
		case r.cfg.Discover != nil:
			return config, fmt.Errorf("%s has no cluster yet", s.Raft)
		case a.reply.Self.name() != s.name():
			return config, fmt.Errorf("%s is the node %q, but --peers says %q", s.Raft, a.reply.Self.name(), s.name())
		case !maps.Equal(a.reply.Peers, r.cfg.Peers):
			return config, fmt.Errorf("the node %q has other --peers; give all founders the same", s.name())
		}
		config.Servers = append(config.Servers, answers[s.ID].reply.Self.inRaft())
	}
	if len(contacts) > 0 && contacts[0].name() < r.cfg.Name {
		return config, fmt.Errorf("the node %q has not yet founded the cluster", contacts[0].name())
	}
	return config, nil
}

// contacts returns the servers that the flags point to, by name. Their IDs only
// tell them apart.
func (r *Replica) contacts() (servers roster, err error) {
	for _, name := range slices.Sorted(maps.Keys(r.cfg.Peers)) {
		if name != r.cfg.Name {
			servers = append(servers, server{ID: raft.ServerID(name), Raft: r.cfg.Peers[name]})
		}
	}
	if r.cfg.Discover == nil {
		return servers, nil
	}
	addrs, err := r.cfg.Discover(r.ctx)
	for _, addr := range addrs {
		if addr != r.self.Raft {
			servers = append(servers, server{ID: raft.ServerID(addr), Raft: addr})
		}
	}
	if err == nil && len(servers) == 0 { // or this node would found a cluster of its own
		err = errors.New("the node given to --join knows no other servers yet")
	}
	return servers, err
}

// adopt stores which cluster this node belongs to.
func (r *Replica) adopt(cluster string, founders []byte) error {
	id := *r.identity.Load()
	id.Cluster = cluster
	if founders != nil && r.self.isIn(raft.DecodeConfiguration(founders)) {
		id.Founders, id.Admitted = founders, true
	}
	return r.saveIdentity(id)
}

func (r *Replica) saveIdentity(id storage.Identity) error {
	err := r.store.SaveIdentity(id)
	if err == nil {
		r.identity.Store(&id)
	}
	return err
}

// enter opens the node to its cluster. A founder first writes the entry that all
// founders start with, unless it has.
func (r *Replica) enter() error {
	id := r.identity.Load()
	if id.Founders != nil && r.raft.LastIndex() == 0 {
		err := await(r.ctx, r.raft.BootstrapCluster(raft.DecodeConfiguration(id.Founders)))
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return err
		}
	}
	r.net.Enter(id.Cluster)
	if r.isQuorum() {
		r.stand() // a cluster of one has nobody to wait for
	}
	return nil
}

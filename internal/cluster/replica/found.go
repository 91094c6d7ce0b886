package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/cluster/peer"
	"github.com/nsd/nsd/internal/cluster/storage"
)

var introMethod = peer.Method[struct{}, intro]{Name: "intro", Intro: true}

// An intro is what a node tells one that is looking for its cluster.
type intro struct {
	Self      server
	Peers     map[string]string
	MaxFormat int // 0 from a release of format 1
	Cluster   string
	Founders  []byte
	Format    int // that the cluster was founded at, as in [storage.Identity]
}

func (j joiner) introduce(context.Context, struct{}) (intro, error) {
	id := j.identity.Load()
	return intro{
		Self: j.self, Peers: j.cfg.Peers, MaxFormat: j.cfg.maxFormat,
		Cluster: id.Cluster, Founders: id.Founders, Format: id.Format,
	}, nil
}

// findCluster gives an empty node a cluster, or says what it is waiting for.
//
// An empty node may be one that was wiped, so it founds a cluster only if every
// one of its peers answers that it is empty too. The first of them by name does
// the founding, and the others learn of it from whoever knows.
func (j joiner) findCluster() error {
	contacts, err := j.contacts()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(j.ctx, time.Second)
	defer cancel()
	answers := gather(contacts, func(s server) (intro, error) {
		return introMethod.Call(ctx, j.net, peer.Target{Addr: s.Raft}, struct{}{})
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
		return j.adopt(founded)
	}
	founders, err := j.founders(contacts, answers)
	if err != nil {
		return err
	}
	founded = intro{Cluster: storage.RandomID(), Founders: raft.EncodeConfiguration(founders), Format: j.cfg.maxFormat}
	for _, a := range answers {
		founded.Format = min(founded.Format, a.reply.MaxFormat)
	}
	return j.adopt(founded)
}

// founders returns the first configuration, if it is for this node to found it.
func (j joiner) founders(contacts serverList, answers map[raft.ServerID]answer[intro]) (raft.Configuration, error) {
	config := raft.Configuration{Servers: []raft.Server{j.self.inRaft()}}
	for _, s := range contacts {
		switch a := answers[s.ID]; {
		case a.err != nil:
			return config, a.err
		case j.cfg.Discover != nil:
			return config, fmt.Errorf("%s has no cluster yet", s.Raft)
		case a.reply.Self.name() != s.name():
			return config, fmt.Errorf("%s is the node %q, but --peers says %q", s.Raft, a.reply.Self.name(), s.name())
		case !maps.Equal(a.reply.Peers, j.cfg.Peers):
			return config, fmt.Errorf("the node %q has other --peers; give all founders the same", s.name())
		}
		config.Servers = append(config.Servers, answers[s.ID].reply.Self.inRaft())
	}
	if len(contacts) > 0 && contacts[0].name() < j.cfg.Name {
		return config, fmt.Errorf("the node %q has not yet founded the cluster", contacts[0].name())
	}
	return config, nil
}

// contacts returns the servers that the flags point to, by name. Their IDs only
// tell them apart.
func (j joiner) contacts() (servers serverList, err error) {
	for _, name := range slices.Sorted(maps.Keys(j.cfg.Peers)) {
		if name != j.cfg.Name {
			servers = append(servers, server{ID: raft.ServerID(name), Raft: j.cfg.Peers[name]})
		}
	}
	if j.cfg.Discover == nil {
		return servers, nil
	}
	addrs, err := j.cfg.Discover(j.ctx)
	for _, addr := range addrs {
		if addr != j.self.Raft {
			servers = append(servers, server{ID: raft.ServerID(addr), Raft: addr})
		}
	}
	if err == nil && len(servers) == 0 { // or this node would found a cluster of its own
		err = errors.New("the node given to --join knows no other servers yet")
	}
	return servers, err
}

// adopt stores which cluster this node belongs to.
func (j joiner) adopt(founded intro) error {
	id := *j.identity.Load()
	id.Cluster = founded.Cluster
	if founded.Founders != nil && j.self.isIn(raft.DecodeConfiguration(founded.Founders)) {
		id.Founders, id.Format, id.Admitted = founded.Founders, founded.Format, true
	}
	return j.saveIdentity(id)
}

func (j joiner) saveIdentity(id storage.Identity) error {
	err := j.store.SaveIdentity(id)
	if err == nil {
		j.identity.Store(&id)
	}
	return err
}

// enter opens the node to its cluster. A founder first writes the entry that all
// founders start with, unless it has.
func (j joiner) enter() error {
	id := j.identity.Load()
	if id.Founders != nil && j.raft.LastIndex() == 0 {
		err := await(j.ctx, j.raft.BootstrapCluster(raft.DecodeConfiguration(id.Founders)))
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return err
		}
	}
	j.net.Enter(id.Cluster)
	if j.isQuorum() {
		failover(j).campaign() // a cluster of one has nobody to wait for
	}
	return nil
}

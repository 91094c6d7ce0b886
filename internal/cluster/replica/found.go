package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/cluster/peer"
	"github.com/nsd/nsd/internal/cluster/storage"
)

const introTimeout = time.Second

var introMethod = peer.Method[struct{}, intro]{Name: "intro", Intro: true}

// An intro is what a server tells one that is looking for its cluster.
type intro struct {
	Self      server
	Peers     map[string]string
	MaxFormat int // 0 from a release of format 1
	Cluster   string
	Founders  []byte
	Restored  bool   // and has yet to found its cluster
	Format    int    // that the cluster was founded at, as in [storage.Identity]
	Objection string // to founding a cluster now
}

func (j *joiner) introduce(context.Context, struct{}) (intro, error) {
	id := j.identity.Load()
	if j.restored && id.Cluster == "" { // with no Peers, an older release founds nothing with it either
		return intro{Self: j.self, Restored: true}, nil
	}
	return intro{
		Self: j.self, Peers: j.peers, MaxFormat: j.maxFormat,
		Cluster: id.Cluster, Founders: id.Founders, Format: id.Format, Objection: j.objection(),
	}, nil
}

// findCluster gives an empty server a cluster, or says what it is waiting for.
//
// An empty server may be one that was wiped, so it founds a cluster only if every
// one of its peers answers that it is empty too. The first of them by name does
// the founding, and the others learn of it from whoever knows.
func (j *joiner) findCluster(ctx context.Context) error {
	if j.restored {
		return j.foundRestored(ctx)
	}
	contacts, err := j.contacts(ctx)
	if len(contacts) == 0 && j.discover != nil { // or this server would found a cluster of its own
		return cmp.Or(err, errors.New("the server given to --join knows no other servers yet"))
	}
	answers := j.introsOf(ctx, contacts)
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
	if err := cmp.Or(j.objectionAmong(answers), err); err != nil {
		return err
	}
	founded = intro{Cluster: storage.RandomID(), Founders: raft.EncodeConfiguration(founders), Format: j.maxFormat}
	for _, a := range answers {
		founded.Format = min(founded.Format, a.reply.MaxFormat)
	}
	return j.adopt(founded)
}

func (j *joiner) introsOf(ctx context.Context, contacts serverList) map[raft.ServerID]answer[intro] {
	ctx, cancel := context.WithTimeout(ctx, introTimeout)
	defer cancel()
	return gather(contacts, func(s server) (intro, error) {
		return introMethod.Call(ctx, j.net, peer.Target{Addr: s.Raft}, struct{}{})
	})
}

// founders returns the first configuration, if it is for this server to found it.
func (j *joiner) founders(contacts serverList, answers map[raft.ServerID]answer[intro]) (raft.Configuration, error) {
	config := raft.Configuration{Servers: []raft.Server{j.self.inRaft()}}
	for _, s := range contacts {
		switch a := answers[s.ID]; {
		case a.err != nil:
			return config, a.err
		case a.reply.Restored:
			return config, fmt.Errorf("%q was restored, and has not yet founded the cluster", a.reply.Self.name())
		case j.discover != nil:
			return config, fmt.Errorf("%s has no cluster yet", s.Raft)
		case a.reply.Self.name() != s.name():
			return config, fmt.Errorf("%s is the server %q, but --peers says %q", s.Raft, a.reply.Self.name(), s.name())
		case !maps.Equal(a.reply.Peers, j.peers):
			return config, fmt.Errorf("the server %q has other --peers; give all founders the same", s.name())
		}
		config.Servers = append(config.Servers, answers[s.ID].reply.Self.inRaft())
	}
	if len(contacts) > 0 && contacts[0].name() < j.self.name() {
		return config, fmt.Errorf("the server %q has not yet founded the cluster", contacts[0].name())
	}
	return config, nil
}

// contacts returns the servers that the flags point to, by name. Their IDs only
// tell them apart. After an error the list is incomplete.
func (j *joiner) contacts(ctx context.Context) (servers serverList, err error) {
	for _, name := range slices.Sorted(maps.Keys(j.peers)) {
		if name != j.self.name() {
			servers = append(servers, server{ID: raft.ServerID(name), Raft: j.peers[name]})
		}
	}
	if j.discover == nil {
		return servers, nil
	}
	addrs, err := j.discover(ctx)
	for _, addr := range addrs {
		if addr != j.self.Raft {
			servers = append(servers, server{ID: raft.ServerID(addr), Raft: addr})
		}
	}
	return servers, err
}

// adopt stores which cluster this server belongs to.
func (j *joiner) adopt(founded intro) error {
	id := *j.identity.Load()
	id.Cluster = founded.Cluster
	if founded.Founders != nil && j.self.isIn(raft.DecodeConfiguration(founded.Founders)) {
		id.Founders, id.Format, id.Admitted = founded.Founders, founded.Format, true
	}
	return j.saveIdentity(id)
}

func (j *joiner) saveIdentity(id storage.Identity) error {
	err := j.storeIdentity(id)
	if err == nil {
		j.identity.Store(&id)
	}
	return err
}

// A founder gives an empty Raft its start.
type founder struct {
	self     server
	store    *storage.Store
	raft     *raft.Raft
	exchange func(command any, body io.Reader) raft.RPCResponse
}

// found writes the state that was restored, or the entry that all founders start
// with, unless it has or there is none.
func (f founder) found(ctx context.Context, founders []byte) error {
	if f.store.Seeded() {
		if err := f.installSeed(); err != nil {
			return err
		}
	}
	if founders == nil || f.raft.LastIndex() > 0 {
		return nil
	}
	if err := await(ctx, f.raft.BootstrapCluster(raft.DecodeConfiguration(founders))); !errors.Is(err, raft.ErrCantBootstrap) {
		return err
	}
	return nil
}

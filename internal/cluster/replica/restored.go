package replica

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/storage"
)

// foundRestored makes a restored server the one founder of a new cluster, which
// the others then join. All that its flags name must answer that they are empty,
// or two clusters could hand out the same IDs. An [api.Conflict] is for good.
func (j *joiner) foundRestored(ctx context.Context) error {
	contacts, waiting := j.contacts(ctx)
	answers := j.introsOf(ctx, contacts)
	for _, s := range contacts {
		switch a := answers[s.ID]; {
		case a.err != nil:
			waiting = a.err
		case a.reply.Cluster != "":
			return api.Conflict.Errorf("this data folder was restored, but the server %q at %s has the cluster %s; "+
				"stop every server of the old cluster, and start all but this one on empty folders",
				a.reply.Self.name(), s.Raft, a.reply.Cluster)
		case a.reply.Restored:
			pause(ctx, introTimeout) // so that the other finds out too
			return api.Conflict.Errorf("this data folder was restored, and so was that of the server %q at %s; "+
				"keep one of them, and start the other server on an empty folder", a.reply.Self.name(), s.Raft)
		}
	}
	if waiting = cmp.Or(j.objectionAmong(answers), waiting); waiting != nil {
		return fmt.Errorf("a restored server waits until all the others answer that they are empty: %s", api.AsError(waiting).Message)
	}
	id := *j.identity.Load()
	id.Cluster, id.Admitted, id.Format = storage.RandomID(), true, j.maxFormat
	return j.saveIdentity(id)
}

// installSeed gives Raft the restored state, as the snapshot of a cluster whose
// only server is this one. After a crash it can be called again.
func (f founder) installSeed() error {
	if f.raft.LastIndex() > 0 {
		return f.store.RemoveSeed()
	}
	seed, err := f.store.OpenSeed(fsm.New())
	if err != nil {
		return err
	}
	defer seed.Close()
	// From 2 on, a server that joins cannot be sent the log in the snapshot's place.
	index := max(seed.Index, 2)
	result := f.exchange(&raft.InstallSnapshotRequest{
		RPCHeader:          raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax},
		SnapshotVersion:    raft.SnapshotVersionMax,
		Term:               1,
		LastLogIndex:       index,
		LastLogTerm:        1,
		Configuration:      raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{f.self.inRaft()}}),
		ConfigurationIndex: index,
		Size:               seed.Size,
	}, seed)
	if result.Error != nil {
		return f.store.Explain("found a cluster from its seed", result.Error)
	}
	return f.store.RemoveSeed()
}

package replica

import (
	"context"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/statedir"
	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/state"
)

// A Lone replica is its cluster's only voter, and has no data folder. Raft's own files
// are in memory, since nobody else votes: only the commands and the snapshots are kept.
type Lone struct {
	// Machine has all that Folder holds.
	Machine *fsm.Machine
	// Folder may be nil, and then nothing is kept. The caller closes it after the replica.
	Folder *statedir.Owner
}

func (l *Lone) folder() *statedir.Owner {
	if l == nil {
		return nil
	}
	return l.Folder
}

// openLone returns a store in which Raft finds a snapshot of the machine, that lists this
// server at its present addresses.
func (r *Replica) openLone(opts storage.Options) (*storage.Store, error) {
	id := storage.Identity{Name: r.cfg.Name, Instance: storage.RandomID(), Cluster: storage.RandomID(), Admitted: true, Format: r.cfg.maxFormat}
	var log raft.LogStore = raft.NewInmemStore()
	term, folder := uint64(1), r.cfg.Lone.Folder
	opts.Space = func() (free, total int64) { return 0, 0 }
	if folder != nil {
		id.Cluster, term, opts.Space, log = folder.Cluster(), folder.Term(), folder.Space, folderLog{log, r, opts.OnSync}
		go func() {
			select {
			case <-folder.Done():
				r.stop(folder.Err())
			case <-r.ctx.Done():
			}
		}()
	}
	self := server{ID: id.ID(), Raft: r.cfg.RaftAddr, HTTP: r.cfg.HTTPAddr}
	return storage.InMemory(id, self.inRaft(), max(r.machine.Index(), 1), term, log, opts)
}

// A folderLog has every command in the state folder before Raft counts it as stored.
type folderLog struct {
	raft.LogStore
	r      *Replica
	onSync func(time.Duration)
}

func (l folderLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l folderLog) StoreLogs(entries []*raft.Log) error {
	var commands []statedir.Entry
	for _, e := range entries {
		if e.Type == raft.LogCommand {
			commands = append(commands, statedir.Entry{Index: e.Index, Term: e.Term, Data: e.Data})
		}
	}
	if commands != nil {
		start := time.Now()
		if err := l.r.cfg.Lone.Folder.Append(commands); err != nil {
			l.r.halt(err)
		}
		l.onSync(time.Since(start))
	}
	return l.LogStore.StoreLogs(entries)
}

// A loneApplier gives its snapshots to the state folder, and Raft only their index.
type loneApplier struct{ *applier }

func (a loneApplier) Restore(io.ReadCloser) error {
	a.r.compactor.restored.Store(a.r.machine.Index())
	return nil
}

func (a loneApplier) Snapshot() (raft.FSMSnapshot, error) {
	return loneSnapshot{a.r, a.r.state.View()}, nil
}

type loneSnapshot struct {
	r     *Replica
	state *state.State
}

func (s loneSnapshot) Persist(raft.SnapshotSink) error {
	folder := s.r.cfg.Lone.Folder
	if folder == nil {
		return nil
	}
	return folder.Compact(s.state.Index, func(w io.Writer) error { return s.state.Save(storage.UntilDone(s.r.ctx, w)) })
}

func (loneSnapshot) Release() {}

// confirmOwner is the quorum of a state folder's server: that it has not been replaced.
func (l *Lone) confirmOwner(ctx context.Context) error {
	folder := l.folder()
	if folder == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, holdTime)
	defer cancel()
	if folder.Confirm(ctx) != nil {
		return errFolderSilent
	}
	return nil
}

var errFolderSilent = api.Unavailable.Errorf("the server cannot write to its state folder, and may have been replaced; retry")

// pace lets writes collect while a state folder has had its share of commits.
func (l *Lone) pace(ctx context.Context) {
	if folder := l.folder(); folder != nil {
		folder.Pace(ctx)
	}
}

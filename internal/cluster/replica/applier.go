package replica

import (
	"context"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/state"
)

// entryCost is what an entry takes on disk beyond its data.
const entryCost = 128

// applier is the machine as Raft sees it.
type applier struct {
	r           *Replica
	checkpoints checkpoints
	terms       termStarts
}

// applied is Raft's response to an entry.
type applied struct {
	term     uint64
	outcomes []fsm.Outcome
}

func (a *applier) Apply(entry *raft.Log) any {
	response := a.apply(entry)
	if response == nil {
		return nil
	}
	// Only now is Raft, whose index labels a snapshot, sure to be level with the machine.
	a.r.compactor.wakeIfGrown()
	return *response
}

// apply returns nil for an entry that the machine already has.
func (a *applier) apply(entry *raft.Log) *applied {
	defer func() {
		if p := recover(); p != nil {
			a.r.halt(fmt.Errorf("log entry %d met a bug in nsd: %v; keep the data folder and report this", entry.Index, p))
		}
	}()
	a.checkpoints.applying.Lock()
	defer a.checkpoints.applying.Unlock()
	if entry.Index <= a.r.machine.Index() {
		return nil
	}
	header, outcomes, err := a.r.machine.Apply(entry.Index, entry.Term, entry.Data)
	if err != nil {
		a.r.halt(a.r.store.Explain("apply the log", err))
	}
	a.markFormat()
	a.terms.note(entry)
	if header.Checkpoint {
		a.checkpoints.keep(a.r.state.View())
	}
	a.r.compactor.logBytes.Add(int64(len(entry.Data) + entryCost))
	return &applied{entry.Term, outcomes}
}

// markFormat keeps the folder's format level with the state's.
func (a *applier) markFormat() {
	if err := a.r.store.RaiseFormat(a.r.machine.Format()); err != nil {
		a.r.halt(err)
	}
}

// StoreConfiguration moves the machine's index past a change of servers. After a
// leader's first entry, then, every index is one that the machine will reach.
func (a *applier) StoreConfiguration(index uint64, config raft.Configuration) {
	if a.r.self.isIn(config) {
		a.r.joiner.listed.Store(true)
	}
	a.checkpoints.applying.Lock()
	defer a.checkpoints.applying.Unlock()
	if index > a.r.machine.Index() {
		a.r.machine.Advance(index)
	}
}

func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	return snapshot{a.r.ctx, a.r.state.View()}, nil
}

func (a *applier) Restore(data io.ReadCloser) error {
	if err := a.r.machine.Restore(data); err != nil {
		a.r.halt(a.r.store.Explain("read the snapshot", fmt.Errorf("it is %w", err)))
	}
	a.markFormat()
	a.r.compactor.logBytes.Store(0)
	a.r.compactor.restored.Store(a.r.machine.Index())
	return a.r.store.AlignLog()
}

type snapshot struct {
	ctx   context.Context
	state *state.State
}

// Persist leaves the sink to Raft: closing it after a failure would publish a
// cut-off snapshot.
func (s snapshot) Persist(sink raft.SnapshotSink) error {
	return s.state.Save(storage.UntilDone(s.ctx, sink))
}

func (snapshot) Release() {}

// nudge wakes whoever waits on a channel with room for one.
func nudge(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

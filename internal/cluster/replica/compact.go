package replica

import (
	"cmp"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/state"
)

const (
	defaultSnapshotBytes = 8 << 20
	// minTrailingLogs is far more than the entries that a leader has in flight.
	minTrailingLogs = 64
	// A leader keeps up to catchUpStates times the state's size of log, and at least
	// minCatchUpBytes, for a follower that is catching up. Past that a new snapshot
	// is the shorter way.
	catchUpStates   = 4
	minCatchUpBytes = 256 << 20
)

func (r *Replica) leastSnapshotBytes() int64 {
	return cmp.Or(r.cfg.SnapshotBytes, defaultSnapshotBytes)
}

// snapshotBytes grows with the state, so that snapshots cost a fixed share of
// the writes however large it is.
func (r *Replica) snapshotBytes() int64 {
	return cmp.Or(r.cfg.SnapshotBytes, max(defaultSnapshotBytes, r.stateBytes()/4))
}

func (r *Replica) stateBytes() (bytes int64) {
	r.state.Read(func(s *state.State) { bytes = s.Bytes() })
	return bytes
}

// compact takes a snapshot, and trims the log, whenever the log has grown enough.
func (r *Replica) compact() {
	previous := r.applier.restored.Load()
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.applier.grew:
		}
		if r.applier.logBytes.Load() < r.snapshotBytes() {
			continue
		}
		index, bytes := r.machine.Index(), r.applier.logBytes.Load()
		r.entryBytes.Store(bytes / max(int64(index-previous), 1))
		if err := r.snapshot(index - previous); err == nil {
			previous = index
			r.applier.logBytes.Add(-bytes)
		} else if pause(r.ctx, time.Second) {
			r.log.Warn("cannot take a snapshot, so the log goes on growing", "error", err)
		}
	}
}

// snapshot is told how many entries came since the last one. It keeps those and
// some more, so that a follower that is being sent the last one can go on from it.
func (r *Replica) snapshot(since uint64) error {
	settings := r.raft.ReloadableConfig()
	settings.TrailingLogs = since + since/2 + minTrailingLogs
	if err := r.raft.ReloadConfig(settings); err != nil {
		return err
	}
	start := time.Now()
	if err := await(r.ctx, r.raft.Snapshot()); err != nil {
		return err
	}
	r.metrics.snapshotSeconds.Observe(time.Since(start).Seconds())
	return nil
}

// A trimmedLog is the log as Raft sees it. A leader's trim stops short of what a
// live follower is catching up from, which would otherwise have to start over.
type trimmedLog struct {
	raft.LogStore
	r *Replica
}

func (l trimmedLog) DeleteRange(from, to uint64) error {
	r := l.r
	if r.raft.State() != raft.Leader { // who only ever deletes a prefix
		return l.LogStore.DeleteRange(from, to)
	}
	last := r.raft.LastIndex()
	maxLag := uint64(max(catchUpStates*r.stateBytes(), minCatchUpBytes) / max(r.entryBytes.Load(), entryCost))
	for _, s := range r.servers() {
		f := r.trans.follower(s.ID)
		if at := f.resumeAt.Load(); at >= from && at+maxLag >= last && f.alive() {
			to = min(to, at-1)
		}
	}
	return l.LogStore.DeleteRange(from, to)
}

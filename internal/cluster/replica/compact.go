package replica

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/fsm"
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

// A compactor takes a snapshot, which trims the log, whenever the log has grown enough.
type compactor struct {
	replica interface {
		Machine() *fsm.Machine
		stateBytes() int64
		snapshot(since uint64) error
	}
	log   *slog.Logger
	limit int64         // [Config.SnapshotBytes]
	grew  chan struct{} // wakes run

	logBytes   atomic.Int64  // applied since the last snapshot
	entryBytes atomic.Int64  // the mean size of the entries between the last two snapshots
	restored   atomic.Uint64 // the index of the last snapshot that was restored
}

func (c *compactor) wakeIfGrown() {
	if c.logBytes.Load() >= cmp.Or(c.limit, defaultSnapshotBytes) {
		nudge(c.grew)
	}
}

func (c *compactor) run(ctx context.Context) {
	previous := c.restored.Load()
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.grew:
		}
		// The limit grows with the state, so that snapshots cost a fixed share of the writes.
		if c.logBytes.Load() < cmp.Or(c.limit, max(defaultSnapshotBytes, c.replica.stateBytes()/4)) {
			continue
		}
		index, bytes := c.replica.Machine().Index(), c.logBytes.Load()
		c.entryBytes.Store(bytes / max(int64(index-previous), 1))
		if err := c.replica.snapshot(index - previous); err == nil {
			previous = index
			c.logBytes.Add(-bytes)
		} else if pause(ctx, time.Second) {
			c.log.Warn("cannot take a snapshot, so the log goes on growing", "error", err)
		}
	}
}

func (r *Replica) stateBytes() (bytes int64) {
	r.state.Read(func(s *state.State) { bytes = s.Bytes() })
	return bytes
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
	maxLag := uint64(max(catchUpStates*r.stateBytes(), minCatchUpBytes) / max(r.compactor.entryBytes.Load(), entryCost))
	for _, s := range r.servers() {
		f := r.trans.follower(s.ID)
		if at := f.resumeAt.Load(); at >= from && at+maxLag >= last && f.alive() {
			to = min(to, at-1)
		}
	}
	return l.LogStore.DeleteRange(from, to)
}

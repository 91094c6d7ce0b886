package replica

import (
	"cmp"
	"time"

	"github.com/nsd/nsd/internal/fsm"
)

const (
	defaultSnapshotBytes = 8 << 20
	// minTrailingLogs is far more than the entries that a leader has in flight.
	minTrailingLogs = 64
	// feedPatience is how long a snapshot waits for a follower to catch up.
	feedPatience = time.Minute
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
	r.machine.Read(func(s *fsm.State) { bytes = s.Bytes() })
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
		// Trimming under a follower that is catching up would make it start over.
		for start := time.Now(); r.trans.feeding() && time.Since(start) < feedPatience; {
			if !pause(r.ctx, 100*time.Millisecond) {
				return
			}
		}
		index, bytes := r.machine.Index(), r.applier.logBytes.Load()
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

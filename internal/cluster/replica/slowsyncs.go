package replica

import (
	"log/slog"
	"time"
)

const (
	// slowSync is far more than a sound disk needs, and every write waits as long.
	slowSync = 100 * time.Millisecond
	// slowCommit takes its place for a state folder, whose file system is shared.
	slowCommit  = time.Second
	slowSyncGap = time.Minute // between two warnings
)

// slowSyncs warns of slow appends to the log, which come one at a time.
type slowSyncs struct {
	log     *slog.Logger
	limit   time.Duration
	warned  time.Time
	count   int // since then
	longest time.Duration
}

func (s *slowSyncs) observe(now time.Time, took time.Duration) {
	if took >= s.limit {
		s.count, s.longest = s.count+1, max(s.longest, took)
	}
	if s.count > 0 && now.Sub(s.warned) >= slowSyncGap {
		s.log.Warn("the disk is slow to sync the log", "slow_syncs", s.count, "longest", s.longest.Round(time.Millisecond))
		*s = slowSyncs{log: s.log, limit: s.limit, warned: now}
	}
}

package replica

import (
	"context"
	"log/slog"
	"math"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	// electionTimeout is the last resort. As a rule, [failover] acts well before it.
	electionTimeout = 500 * time.Millisecond
	// holdTime is how long a request waits for a leader.
	holdTime = 3 * time.Second
	// maxAppendEntries bounds one message to a follower that is catching up.
	maxAppendEntries = 32
)

func raftConfig(id raft.ServerID, timeout time.Duration, log *slog.Logger) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = id
	c.Logger = raftLogger(log)
	c.NoLegacyTelemetry = true
	c.HeartbeatTimeout = timeout
	c.ElectionTimeout = timeout
	c.LeaderLeaseTimeout = timeout          // when a leader gives up; no read rests on it
	c.CommitTimeout = 25 * time.Millisecond // also paces an idle leader's messages; see silenceDetector
	c.MaxAppendEntries = maxAppendEntries
	c.ShutdownOnRemove = false
	// Raft would count entries, and only every few minutes. A compactor counts bytes.
	c.SnapshotThreshold = math.MaxUint64
	c.TrailingLogs = minTrailingLogs
	return c
}

// raftLogger passes Raft's log on at debug level: its warnings are routine, and
// its errors repeat many times a second while a server is down.
func raftLogger(log *slog.Logger) hclog.Logger {
	if !log.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	return hclog.New(&hclog.LoggerOptions{
		Name:        "raft",
		Level:       hclog.Info,
		DisableTime: true,
		Output:      slog.NewLogLogger(log.Handler(), slog.LevelDebug).Writer(),
	})
}

// await is f.Error, which at a shutdown may never return, with a way out.
func await(ctx context.Context, f raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- f.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

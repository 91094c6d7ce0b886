// Package launch holds what the launchers below it share: package run runs the generations of
// a job, and package work the tasks of a sweep. Its tests drive both as real processes.
package launch

import (
	"context"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/retry"
)

// RetryPause is the time between two tries of a call.
const RetryPause = 200 * time.Millisecond

// CommandKey is where a job's metadata holds a digest of the first node's command.
const CommandKey = "nsd/command"

// LaunchedKey marks a job as a launcher's, and so as no sweep, before any node has joined it.
const LaunchedKey = "nsd/launched"

// A Notef tells the user something, and does not block.
type Notef func(format string, args ...any)

// UntilAnswered repeats a call, which must be safe to repeat, and tells the user once that it waits.
func UntilAnswered[Reply any](ctx context.Context, notef Notef, call func() (Reply, error)) (Reply, error) {
	var once sync.Once
	return retry.UntilAnswered(ctx, call, func(err error) (time.Duration, bool) {
		once.Do(func() { notef("waiting for the cluster: %v", err) })
		return RetryPause, true
	})
}

// NoteFenced tells the user why a launcher registers again.
func NoteFenced(notef Notef, err error) {
	notef("fenced, so registering again (the cluster says: %s)", api.AsError(err).Message)
}

package run

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/nsd/nsd/api"
)

// reachTimeLimit fails the job, which the launcher then learns as all others do. If the cluster
// is out of reach, it stops this node alone. It runs beside the goroutine that owns l.job.
func (l *launcher) reachTimeLimit(ctx context.Context) {
	late := Outcome{Job: l.spec.Job, Kind: TimedOut, Message: fmt.Sprint("it has reached its time limit of ", l.spec.TimeLimit)}
	if id := l.job.sharedID.Load(); id != nil {
		ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
		defer cancel()
		own := &job{Job: api.Job{Job: *id}, spec: l.spec.JobSpec, client: l.job.client, notef: l.Notef}
		if err := own.abort(ctx, late, nil); errors.Is(err, errFailed) || errors.Is(err, errSucceeded) {
			return
		}
	}
	l.stop(syscall.SIGTERM, &late)
}

package run

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/retry"
)

const (
	exitBarrier = "nsd-run-exit"
	// A rank may get a scheduler's SIGTERM before its launcher does, save its work, and exit
	// with 0. So the success of any but a short run is held until the launcher's signal is due.
	successHold = 200 * time.Millisecond
	shortRun    = time.Second
	// longestInit is the most that MPI_Init is taken to last. Open MPI can be told to pass no barrier before MPI_Finalize.
	longestInit = 3 * time.Second
)

// errDoneAlone says that the children of a job's only node have succeeded. It needs no exit barrier.
var errDoneAlone = errors.New("the only node has succeeded")

// follow acts on what happens to the children and to the job. It returns nil
// once g is over.
func (j *job) follow(ctx context.Context, g *Generation) error {
	for {
		if err := j.reformIfDegraded(ctx); err != nil || j.Generation != g.Member.Generation {
			return err
		}
		next, err := j.nextEvent(ctx, g)
		if err != nil {
			return err
		}
		// A launcher stops its children only after the reform that calls for it. So
		// a read that follows a child's failure shows whether that was the cause.
		if err := j.check(ctx); err != nil || j.Generation != g.Member.Generation {
			return err
		}
		switch {
		case j.State == api.Degraded: // the lost node is the cause, and not the connections that it broke
		case next.failure != nil:
			err := j.reform(ctx, next.failure)
			if err == nil && proc.DiedOfStopSignal(&proc.ExitError{Code: next.failure.ExitCode, Signal: next.failure.Signal}) {
				retry.Sleep(ctx, proc.SignalSpread) // to leave the next generation would spend a second restart
			}
			return err
		case next.settled && j.Waiting > 0:
			j.progressf("re-forming to take in %d more", j.Waiting)
			return j.reform(ctx, nil)
		}
	}
}

// An event is a reason to look at the job again.
type event struct {
	failure *failure // on this node
	settled bool     // spares have waited for the settle time
}

// nextEvent waits for one. Once the children have succeeded it waits at the exit
// barrier, where no spare is taken in, and returns errSucceeded at its release.
func (j *job) nextEvent(ctx context.Context, g *Generation) (event, error) {
	s, epoch := g.Session, j.Epoch
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed := make(chan error, 1)
	go func() {
		_, err := s.AwaitEpoch(ctx, epoch)
		changed <- err
	}()
	var settled <-chan time.Time
	if j.Waiting > 0 {
		settled = time.After(j.settle())
	}
	succeeded := g.succeeded
	if j.State != api.Ready {
		succeeded = nil // there is no barrier to go to
	}
	select {
	case err := <-changed:
		return event{}, err
	case failure := <-g.failed:
		return event{failure: &failure}, nil
	case <-settled:
		return event{settled: true}, nil
	case <-succeeded:
		return j.awaitOthers(ctx, g)
	}
}

// awaitOthers returns no error if the job has stopped being ready, or has stalled.
func (j *job) awaitOthers(ctx context.Context, g *Generation) (event, error) {
	g.stopAndWait() // what the children left behind may still be writing
	if g.worked() > shortRun {
		retry.Sleep(ctx, successHold)
	}
	if j.spec.MaxNodes == 1 {
		return event{}, cmp.Or(ctx.Err(), errDoneAlone)
	}
	note := time.AfterFunc(nextStatus, func() { j.progressf("this node has succeeded; waiting for the others") })
	defer note.Stop()
	released := make(chan error, 1)
	go func() { released <- g.Session.Barrier(ctx, exitBarrier) }()
	select {
	case failure := <-g.failed:
		return event{failure: &failure}, nil
	case err := <-released:
		if errors.Is(err, api.Conflict) {
			return event{}, nil
		}
		return event{}, cmp.Or(err, errSucceeded)
	}
}

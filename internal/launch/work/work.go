// Package work runs a command for each task in a job's queue.
package work

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/retry"
)

// Config describes a worker that runs a command for each task.
type Config struct {
	Job         uint32
	Slots       int
	TaskTimeout time.Duration // 0 is none
	UntilEmpty  bool
	GPUs        []string // nil, or one for each slot
	LogDir      string

	Args   []string // {} stands for the payload, and {column} for a value of a row
	Env    []string
	Stderr *os.File
}

const shortagePause = time.Second

var errHandBack = errors.New("the worker was told to stop")

// A worker runs a command for each task that it claims.
type worker struct {
	Config
	*proc.Supervisor
	client  *client.Client
	columns *columns

	stop      context.CancelCauseFunc // hands the running tasks back
	finishing context.Context         // ends when it is to claim no more
}

// Run serves a job's queue until the queue or a signal tells it to stop. It prints
// the error that it returns, since only it can do so without blocking.
func Run(ctx context.Context, cl *client.Client, cfg Config) error {
	w := &worker{
		Config: cfg, Supervisor: proc.NewSupervisor(proc.Files{Stdout: cfg.Stderr, Stderr: cfg.Stderr}, cfg.Env),
		client: cl, columns: &columns{args: cfg.Args, meta: cl.JobMeta(cfg.Job)},
	}
	return w.Close(w.work(ctx))
}

func (w *worker) work(ctx context.Context) error {
	ctx, w.stop = context.WithCancelCause(ctx)
	defer w.stop(nil)
	finishing, finish := context.WithCancel(ctx)
	defer finish()
	w.finishing, w.OnReaderGone = finishing, func(error) { finish() }
	err := w.Open(func(sig syscall.Signal, again bool) {
		if again {
			w.Notef("%s: handing the running tasks back", unix.SignalName(sig))
			w.stop(errHandBack)
			return
		}
		finish()
		w.Notef("%s: finishing the running tasks; send it again to hand them back", unix.SignalName(sig))
	})
	if err == nil && !strings.Contains(w.Args[0], "{") {
		err = proc.FindProgram(w.Args[0])
	}
	if err == nil && w.LogDir != "" {
		err = os.MkdirAll(w.logFolder(), 0o777)
	}
	if err != nil {
		return err
	}
	cfg := client.WorkConfig{
		Job: w.Job, Slots: w.Slots, Devices: w.GPUs, UntilEmpty: w.UntilEmpty,
		ClaimAhead: true, Finish: finishing.Done(), OnFenced: func(err error) { launch.NoteFenced(w.Notef, err) },
	}
	err = w.client.Work(ctx, cfg, func(taskCtx context.Context, slot int, a api.Attempt) ([]byte, error) {
		w.Console.Stderr.AwaitReader(finishing.Done()) // finished tasks leave theirs behind
		result, err := w.runTask(taskCtx, a, slot)
		if err != nil && ctx.Err() == nil && !errors.Is(err, api.Fenced) { // the others are told of elsewhere
			w.handleFailure(taskCtx, a, err)
		}
		return result, err
	})
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errHandBack):
		return nil
	case cause != nil:
		return cause
	}
	return err
}

// handleFailure says why an attempt has no result, and sees that it is not spent
// if the task is not to blame.
func (w *worker) handleFailure(ctx context.Context, a api.Attempt, err error) {
	switch {
	case errors.As(err, new(brokenCommand)):
		w.stop(err)
		<-ctx.Done() // a task whose context has ended goes back unspent
	case errors.As(err, new(shortage)):
		w.rejectTask(ctx, a, err)
		retry.Sleep(ctx, shortagePause)
	case ctx.Err() != nil:
		w.Notef("task %d was stopped: %v", a.Task, context.Cause(ctx))
	case w.signaledToo(err):
		w.rejectTask(ctx, a, fmt.Errorf("%w, as the worker was told to stop", withoutStderr(err)))
	default:
		w.Notef("task %d failed in attempt %d: %v", a.Task, a.Attempt, withoutStderr(err))
	}
}

// signaledToo reports whether a command may have failed of the signal that stops the
// worker, as a scheduler sends that to both. One that catches it may exit with any status.
func (w *worker) signaledToo(err error) bool {
	if proc.DiedOfStopSignal(err) {
		retry.Sleep(w.Stopping, proc.SignalSpread)
	}
	return w.Stopping.Err() != nil && errors.As(err, new(*proc.ExitError))
}

// rejectTask leaves a task to other workers. The attempt is then over, so the
// failure that is reported for it spends nothing.
func (w *worker) rejectTask(ctx context.Context, a api.Attempt, why error) {
	w.Notef("handing task %d back: %v", a.Task, why)
	// A refusal means that the attempt is over already.
	_, _ = launch.UntilAnswered(ctx, w.Notef, func() (api.TaskStatus, error) { return w.client.Reject(ctx, w.Job, a) })
}

// withoutStderr leaves out what the worker has shown already.
func withoutStderr(err error) error {
	if failure, ok := errors.AsType[*taskFailure](err); ok {
		return failure.cause
	}
	return err
}

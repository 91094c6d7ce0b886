// Package work runs a command for each task in a job's queue.
package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
	"github.com/nsd/nsd/internal/launch/gpu"
	"github.com/nsd/nsd/internal/launch/jobinfo"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/retry"
)

// A Spec says what a worker runs. It is plain data, which a starter sends to other hosts.
type Spec struct {
	Job   string
	TTL   *time.Duration // counts only if the job is created
	Slots int
	GPUs  []string // of the first slots; there may be more slots than that
	// AllGPUs replaces them by those that the worker finds it may use, and gives each a slot.
	AllGPUs bool

	Args   []string // {} stands for the payload, and {column} for a value of a row
	LogDir string
	// Persistent starts Args as they are, once for each slot, and hands that program task after task.
	Persistent bool

	TaskTimeout, IdleTimeout time.Duration // 0 is none
	Grace                    time.Duration // of tasks that are handed back
	UntilEmpty               bool
	NewCommand               bool // it may add to the results of another command
}

// Local is what a worker gets from the process in which it runs.
type Local struct {
	Client *client.Client
	Env    []string   // lets tasks reach the cluster
	Files  proc.Files // all that it shows goes to Stderr, or to Notes
	// Kill, if set, kills the tasks and hands them back when it ends.
	Kill context.Context
}

const (
	shortagePause = time.Second
	// ballastBytes is allocated and never touched. A worker's heap is so small that short tasks would set
	// off a collection many times a second, and a higher GOGC would multiply what large payloads take.
	ballastBytes = 16 << 20
)

// A worker runs a command for each task that it claims.
type worker struct {
	Spec
	*proc.Supervisor
	*stopper
	client  *client.Client
	job     uint32
	columns *columns
	idle    *idleTimer

	programs   *programs // if Persistent
	provenance *provenance
	scratch    string // the folder of each $NSD_RESULT_FILE
	logs       string // the job's folder in LogDir
}

// Run serves a job's queue until the queue or a signal tells it to stop. It prints
// the error that it returns, since only it can do so without blocking.
func Run(ctx context.Context, spec Spec, local Local) error {
	local.Files.Stdout = local.Files.Stderr
	s := proc.NewSupervisor(local.Files, local.Env)
	w := &worker{Spec: spec, Supervisor: s, stopper: newStopper(ctx, s.Notef), client: local.Client}
	defer w.kill()
	if local.Kill != nil {
		defer context.AfterFunc(local.Kill, w.kill)()
	}
	defer func() { os.RemoveAll(w.scratch) }()
	err := w.setUp()
	if err == nil {
		err = w.work()
	}
	if err = cmp.Or(context.Cause(w.handingBack), err); errors.Is(err, errHandBack) {
		err = nil
	}
	return w.Close(err)
}

func (w *worker) setUp() error {
	w.OnReaderGone = func(error) { w.finish() }
	if err := w.Open(w.onSignal); err != nil {
		return err
	}
	if err := w.chooseGPUs(); err != nil {
		return err
	}
	ctx := w.handingBack
	job, err := OpenJob(ctx, w.client, w.Job, w.TTL)
	if err != nil {
		return err
	}
	w.job, w.columns = job, &columns{args: w.Args, meta: w.client.JobMeta(job)}
	q, err := w.client.Queue(ctx, job)
	if err != nil {
		return err
	}
	if !q.Begun() && !q.Draining && !w.Persistent { // the name may be mistyped; an Executor's workers always come first
		w.Notef("job %q has no tasks yet; waiting for nsd submit to add some", w.Job)
	}
	if !strings.Contains(w.Args[0], "{") {
		err = proc.FindProgram(w.Args[0])
	}
	if err == nil && w.LogDir != "" {
		w.logs = jobinfo.LogFolder(ctx, w.Notef, w.client.JobMeta(job), job, w.LogDir)
		err = os.MkdirAll(w.logs, 0o777)
	}
	if err != nil {
		return err
	}
	if !w.Persistent {
		w.makeScratch()
		w.warnOfUnreplaced()
	}
	w.provenance = &provenance{meta: w.client.JobMeta(job), notef: w.Notef, command: showCommand(w.Args)}
	if err = w.provenance.check(ctx, q.Done+q.Running > 0, w.NewCommand); err == nil {
		jobinfo.Record(ctx, w.client.JobMeta(job), w.Args, w.logs)
	}
	return err
}

func (w *worker) chooseGPUs() (err error) {
	if !w.AllGPUs {
		return gpu.Check(w.GPUs)
	}
	w.GPUs, err = gpu.All()
	w.Slots = max(w.Slots, len(w.GPUs))
	return err
}

func (w *worker) work() error {
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	if w.IdleTimeout > 0 {
		w.idle = &idleTimer{timeout: w.IdleTimeout, timer: time.AfterFunc(w.IdleTimeout, func() {
			w.Notef("leaving, after %v with nothing to do", w.IdleTimeout)
			w.finish()
		})}
		defer w.idle.timer.Stop()
	}
	if w.Persistent {
		w.programs = &programs{w: w, bySlot: make([]*program, w.Slots)}
		defer w.programs.close()
	}
	cfg := client.WorkConfig{
		Job: w.job, Slots: w.Slots, Devices: w.GPUs, UntilEmpty: w.UntilEmpty, ClaimAhead: true, HoldResults: true,
		Finish: w.finishing.Done(), OnFenced: func(err error) { launch.NoteFenced(w.Notef, err) },
	}
	defer w.watchUnrunnable()()
	return w.client.WorkPlaced(w.handingBack, cfg, w.attempt)
}

func (w *worker) attempt(ctx context.Context, p client.Placement, a api.Attempt) (client.Outcome, error) {
	w.idle.add(1)
	defer w.idle.add(-1)
	w.Stderr.AwaitReader(w.finishing.Done()) // finished tasks leave theirs behind
	result, err := w.runTask(ctx, a, p)
	switch {
	case w.handingBack.Err() != nil: // whatever its exit code, it may be half done
		// The worker's leaving hands it back. That may not come, if another task outlasts the scheduler's patience.
		time.AfterFunc(time.Second, func() { _, _ = w.client.Reject(w.killing, w.job, a) })
		<-ctx.Done() // a task whose context has ended is not reported
		return client.Outcome{}, errHandBack
	case err != nil && !errors.Is(err, api.Fenced): // which is told of elsewhere
		w.handleFailure(ctx, a, err)
	}
	return result, err
}

// handleFailure says why an attempt has no result, and sees that it is not spent
// if the task is not to blame.
func (w *worker) handleFailure(ctx context.Context, a api.Attempt, err error) {
	switch {
	case errors.As(err, new(brokenCommand)):
		w.handBack(err)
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
	_, _ = launch.UntilAnswered(ctx, w.Notef, func() (api.TaskStatus, error) { return w.client.Reject(ctx, w.job, a) })
}

// withoutStderr leaves out what the worker has shown already.
func withoutStderr(err error) error {
	if failure, ok := errors.AsType[*taskFailure](err); ok {
		return failure.cause
	}
	return err
}

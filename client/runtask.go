package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/retry"
)

// To watch a task takes a connection, so only long tasks are watched, and only so
// many of a worker's at once.
const (
	watchAfter = 2 * time.Second
	maxWatched = 256
)

// See [WorkConfig.HoldResults].
const holdAfter, holdFor = time.Second, 200 * time.Millisecond

var (
	errCanceled    = errors.New("it was canceled")
	errJobCanceled = errors.New("its job was canceled")
)

// A report tells the cluster how an attempt ended.
type report struct {
	attemptID
	op api.Op
}

// runTask takes an attempt from its start to its report.
func (l *workerLoop) runTask(ctx context.Context, p placed, a api.Attempt, ahead bool) {
	wanted, stop := context.WithCancelCause(ctx)
	watching := time.AfterFunc(watchAfter, func() { l.watch(wanted, a, stop) })
	s, placement, began := p.slots[0], p.placement(), time.Now()
	made, failure := l.attempt(wanted, placement, a)
	var tookMs *int64
	if l.hasSizes.Load() {
		tookMs = new(cmp.Or(made.Took, time.Since(began)).Milliseconds())
	}
	stopped := wanted.Err() != nil
	watching.Stop()
	stop(nil)

	r, f := report{attemptID: attemptID{a.Task, a.Attempt}}, freed{slots: p.slots}
	handedBack := func() bool {
		if !l.HoldResults || time.Since(began) <= holdAfter {
			return false
		}
		retry.Sleep(ctx, holdFor)
		return ctx.Err() != nil
	}
	switch {
	case failure == nil:
		// The slot's next call may use the same buffer.
		r.op = api.CompleteTask{Job: l.Job, Task: a.Task, Attempt: a.Attempt, Result: bytes.Clone(made.Result), ResultFile: made.File, TookMs: tookMs}
		l.succeeded.Store(true)
		*s, f.done = slot{number: s.number, device: s.device}, &a.Task
		if f.short = time.Since(began) < shortTask; f.short && ahead {
			f.unsent = &r
		}
		if l.freed <- f; f.unsent == nil && handedBack() {
			l.reported <- []report{r}
		} else if f.unsent == nil {
			l.report(ctx, r)
		}
	case stopped || handedBack(): // so it has not failed
		l.freed <- f
		l.reported <- []report{r}
	default:
		r.op = api.FailTask{Job: l.Job, Task: a.Task, Attempt: a.Attempt, Message: message(failure), TookMs: tookMs}
		l.failed <- failed{a.Task, placement.Devices} // before the task can be claimed again
		accepting, cancel := mergeCancel(l.accepting, ctx)
		defer cancel()
		if !l.succeeded.Load() {
			retry.Sleep(accepting, headStart-time.Since(l.began))
		}
		l.report(ctx, r)
		l.restIfBroken(accepting, s)
		l.freed <- f
	}
}

// watch stops an attempt whose result would be refused.
func (l *workerLoop) watch(ctx context.Context, a api.Attempt, stop context.CancelCauseFunc) {
	select {
	case l.watched <- struct{}{}:
		defer func() { <-l.watched }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		switch task, err := l.client.Task(ctx, l.Job, a.Task, Wait(longPoll)); {
		case errors.Is(err, api.NotFound):
			stop(errCanceled)
		case err == nil && task.State == api.Pending && l.hasFailed(ctx):
			stop(errJobCanceled)
		case err == nil && (task.State != api.Running || task.Attempt != a.Attempt):
			stop(api.Fenced.Errorf("attempt %d of task %d is over", a.Attempt, a.Task))
		}
		retry.Sleep(ctx, watchAfter) // a closed job holds no wait
	}
}

// hasFailed reports whether the job has. Its running tasks then become pending only if it was canceled.
func (w *worker) hasFailed(ctx context.Context) bool {
	job, err := w.client.Job(ctx, w.Job)
	return err == nil && job.State == api.Failed
}

// attempt calls the worker's function, and turns all its failures into errors.
func (w *worker) attempt(ctx context.Context, p Placement, a api.Attempt) (made Outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
	}()
	if made, err = w.run(ctx, p, a); err == nil && len(made.Result) > api.MaxValueBytes {
		err = fmt.Errorf("the result has %d bytes; the limit is %d", len(made.Result), api.MaxValueBytes)
	}
	return made, err
}

// report sends reports until each is answered. An attempt that is over is no error.
func (l *workerLoop) report(ctx context.Context, reports ...report) {
	defer func() { l.reported <- reports }()
	if l.session.Err() != nil {
		return
	}
	ctx, cancel := withGrace(ctx) // a result is worth a moment more
	defer cancel()
	var sent []api.TaskStatus
	if len(reports) > 1 { // those from its first failure on go again, one by one
		sent, _ = writeEach(ctx, l.client, reports,
			func(r report) api.Op { return r.op }, func(s api.TaskStatus) api.TaskStatus { return s })
	}
	var sending sync.WaitGroup
	for _, r := range reports[len(sent):] {
		sending.Go(func() {
			_, err := untilStored(ctx, l.client, "keeping a task's outcome until there is space: %w",
				func(ctx context.Context) (api.TaskStatus, error) { return l.sendReport(ctx, r.op) })
			if err != nil && !errors.Is(err, api.Fenced) && ctx.Err() == nil {
				l.stopAccepting(err)
			}
		})
	}
	sending.Wait()
}

// sendReport fails an attempt whose result file the cluster is too old to record.
func (w *worker) sendReport(ctx context.Context, op api.Op) (api.TaskStatus, error) {
	status, err := write[api.TaskStatus](ctx, w.client, op)
	if done, _ := op.(api.CompleteTask); done.ResultFile != nil && errors.Is(err, api.Conflict) {
		why := fmt.Errorf("its result is too large for the cluster, and stays in %s: %w", done.ResultFile.Path, err)
		return w.client.Fail(ctx, w.Job, api.Attempt{Task: done.Task, Attempt: done.Attempt}, message(why))
	}
	return status, err
}

// message returns as much of err as the cluster takes.
func message(err error) string {
	text := strings.ToValidUTF8(err.Error(), "\uFFFD")
	return strings.ToValidUTF8(text[:min(len(text), api.MaxMessageBytes)], "")
}

package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/retry"
)

// WorkConfig says where a worker works, and until when.
type WorkConfig struct {
	// Job is the job whose queue it serves.
	Job uint32
	// ID is its member's ID. The default is made of host, pid and a random part.
	ID string
	// Slots is how many tasks it runs at once. The default is 1.
	Slots int
	// Devices, if set, names the device of each of the first slots, such as its GPU. A task that names
	// no needs runs in one of those. One that has failed on a device is left to the others, so that
	// a bad device does not use up its attempts.
	Devices []string
	// UntilEmpty ends it once the queue has [api.Queue.Begun] and is [api.Queue.Settled].
	UntilEmpty bool
	// Finish, once closed, makes it claim no more, and end after its running tasks.
	Finish <-chan struct{}
	// ClaimAhead speeds up tasks that take milliseconds. While tasks are that
	// short, it claims more than it has slots, and reports them in batches. One that has not
	// started in half a second goes back, and the loss of the worker spends no attempt of them.
	ClaimAhead bool
	// HoldResults is for tasks that may be told to stop just before their worker is, as by a
	// scheduler. How a call of over a second has ended is then reported 0.2 seconds late, and
	// if ctx ends by then, its task is handed back. The slot goes on meanwhile.
	HoldResults bool
	// OnFenced, if set, is told why the worker is about to register again.
	OnFenced func(error)
}

// A WorkFunc runs one attempt of a task and returns its result. An error, a panic
// or a result above [api.MaxValueBytes] fails the attempt. slot is below
// [WorkConfig.Slots], and no other running call has it.
//
// It must return soon after ctx ends; [context.Cause] says why that did. A cancel
// of its task ends ctx too, once the call has run for 2 seconds, for up to 256 calls at once.
type WorkFunc func(ctx context.Context, slot int, a api.Attempt) (result []byte, err error)

// Work joins a job and runs its tasks through run. A task may run more than once,
// here or elsewhere, and one result is recorded.
//
// A failed task is left to the workers that it has not failed on. A slot that
// fails task after task while others succeed slows down, and says so to [Config.OnWarning].
//
// It returns nil, after its running tasks have finished, when the queue is drained,
// the job closes, or cfg says so. When ctx ends, it cancels the running tasks,
// waits for them, hands them back with nothing spent and returns ctx's error.
//
// It waits out a full quota and, once it has registered, elections, any outage and a
// refused token; see [Config.OnWarning]. If it is fenced, it cancels the running tasks,
// waits for them and registers again.
func (c *Client) Work(ctx context.Context, cfg WorkConfig, run WorkFunc) error {
	return c.WorkPlaced(ctx, cfg, func(ctx context.Context, p Placement, a api.Attempt) (Outcome, error) {
		result, err := run(ctx, p.Slots[0], a)
		return Outcome{Result: result}, err
	})
}

// A PlacedFunc is a [WorkFunc] for tasks that need several slots or devices, or whose results are files.
type PlacedFunc func(ctx context.Context, p Placement, a api.Attempt) (Outcome, error)

// An Outcome is what an attempt has made. With a File, Result should say where that is.
type Outcome struct {
	Result []byte
	File   *api.ResultFile
	// Took is how long the work itself ran. The default is the whole call.
	Took time.Duration
}

// WorkPlaced is [Client.Work] with a [PlacedFunc].
func (c *Client) WorkPlaced(ctx context.Context, cfg WorkConfig, run PlacedFunc) error {
	if cfg.Slots < 0 || cfg.Slots > api.MaxSlots {
		return api.BadRequest.Errorf("slots is %d; give 1 to %d", cfg.Slots, api.MaxSlots)
	}
	if cfg.ID == "" {
		host, _ := os.Hostname()
		cfg.ID = fmt.Sprintf("%s-%d-%.4s", cmp.Or(host, "worker"), os.Getpid(), strings.ToLower(rand.Text()))
	}
	if cfg.Slots = max(cfg.Slots, 1); len(cfg.Devices) > cfg.Slots {
		return api.BadRequest.Errorf("there are %d devices for %d slots; give each a slot", len(cfg.Devices), cfg.Slots)
	}
	w := &worker{WorkConfig: cfg, client: c, run: run, began: time.Now()}
	w.capacity = resourcesOf(w.newSlots())

	// accepting ends when the worker is to claim no more, and its cause says why.
	accepting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w.accepting, w.stopAccepting = accepting, stop
	w.beforeFirstTask, w.gotTask = context.WithCancel(accepting)
	go w.watchFinish()

	s, err := c.Enter(accepting, w.registration())
	full := errors.Is(err, api.NoSpace)
	if cfg.UntilEmpty && (err == nil || full) {
		go w.watchQueue()
	}
	if full {
		s, err = w.reregister()
	}
	for err == nil {
		if err = w.serve(ctx, s); !errors.Is(err, api.Fenced) {
			return err
		}
		if cfg.OnFenced != nil && accepting.Err() == nil {
			cfg.OnFenced(err)
		}
		s, err = w.reregister()
	}
	if accepting.Err() != nil {
		return w.outcome(ctx)
	}
	return err
}

var errFinished = errors.New("the worker has finished")

// A worker is what lasts from one incarnation to the next.
type worker struct {
	WorkConfig
	client          *Client
	run             PlacedFunc
	capacity        api.Resources
	accepting       context.Context
	stopAccepting   context.CancelCauseFunc
	beforeFirstTask context.Context // ends with its first task, or with accepting
	gotTask         context.CancelFunc
	began           time.Time
	succeeded       atomic.Bool // in any task
	hasSizes        atomic.Bool // the cluster is at sizesFormat
	formatChecked   time.Time   // by the one claim that is open
}

// outcome is the result of a worker that has stopped accepting tasks.
func (w *worker) outcome(ctx context.Context) error {
	if cause := context.Cause(w.accepting); ctx.Err() == nil && !errors.Is(cause, errFinished) {
		return cause
	}
	return ctx.Err()
}

func (w *worker) registration() api.Register {
	return api.Register{Job: w.Job, ID: w.ID, Slots: new(uint32(w.Slots))}
}

// reregister leaves the ID to another process that has taken it, or the two would
// fence each other for ever.
func (w *worker) reregister() (*Session, error) {
	op := w.registration()
	return untilStored(w.accepting, w.client, "the worker cannot register until there is space: %w", func(ctx context.Context) (*Session, error) {
		s, err := w.client.Enter(ctx, op)
		op.Replace = op.Replace || errors.Is(err, api.OutcomeUnknown) // the holder may now be this worker
		if errors.Is(err, api.Conflict) || errors.Is(err, api.NoSpace) {
			if job, err := w.client.Job(ctx, w.Job); err == nil && job.State.Closed() {
				w.stopAccepting(errFinished)
			}
		}
		return s, err
	})
}

// serve works as one incarnation, and leaves.
func (w *worker) serve(ctx context.Context, s *Session) error {
	newWorkerLoop(w, s).work(ctx)
	if err := s.Err(); err != nil && ctx.Err() == nil {
		return err
	}
	err := w.outcome(ctx)
	s.leaveSoon(err == nil && (s.Rank() < 0 || w.queueIsDone()))
	return err
}

// queueIsDone keeps ranked workers that exit early from finishing their job,
// whose tasks could then never run.
func (w *worker) queueIsDone() bool {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	q, err := w.client.Queue(ctx, w.Job)
	return err == nil && q.Pending+q.Running == 0
}

func (w *worker) watchFinish() {
	select {
	case <-w.Finish:
		w.stopAccepting(errFinished)
	case <-w.accepting.Done():
	}
}

// watchQueue stops the worker once the queue has begun and is settled. To
// a worker that has had a task an empty queue will do, as all may have been freed.
func (w *worker) watchQueue() {
	err := w.awaitQueue(w.beforeFirstTask, api.Queue.Begun, After(0))
	if w.beforeFirstTask.Err() != nil {
		err = w.awaitQueue(w.accepting, func(api.Queue) bool { return true })
	}
	w.stopAccepting(cmp.Or(err, errFinished))
}

// awaitQueue returns when the queue is settled, and enough says so.
func (w *worker) awaitQueue(ctx context.Context, enough func(api.Queue) bool, opts ...Option) error {
	for {
		q, err := untilAnswered(ctx, w.client, func(ctx context.Context) (api.Queue, error) {
			return w.client.Queue(ctx, w.Job, append(opts, Wait(longPoll))...)
		})
		// The cluster learns of this worker's capacity only from a claim.
		canRun := q.Unrunnable != nil && slices.ContainsFunc(q.Unrunnable.Sizes, func(s api.TaskSize) bool { return w.capacity.Covers(s.Needs) })
		if err != nil || q.Settled() && !canRun && enough(q) {
			return err
		}
		retry.Sleep(ctx, maxBackoff/10) // a closed job answers at once
	}
}

package client

import (
	"context"
	"net/http"
	"time"

	"github.com/nsd/nsd/api"
)

// noRoomPause is how soon a worker that has no room for the next task asks again, as another may have taken it.
const noRoomPause = 500 * time.Millisecond

const (
	// From sizesFormat on, a cluster takes a worker's capacity and the times that it measures.
	sizesFormat = 3
	// Until then a worker looks for an upgrade between claims, which so must not wait long.
	formatPause, formatWait = time.Second, 5 * time.Second
)

// A workerLoop is the work of one incarnation. One goroutine owns its state, and keeps
// at most one claim open for all slots.
type workerLoop struct {
	*worker
	session *Session

	free []*slot
	// held is the attempts that wait for a slot, run, or have yet to be reported. A
	// claim that left one out would hand its task back.
	held     map[attemptID]struct{}
	claiming bool
	// freedSince says that the open claim knows too little of what is free.
	freedSince bool
	noRoom     <-chan time.Time // not nil while claims wait for it, or for a slot
	ahead      lookahead
	failedOn   failedDevices

	claimed  chan claimed
	failed   chan failed
	freed    chan freed
	reported chan []report
	watched  chan struct{} // holds a value for each task that is being watched
}

type attemptID struct{ task, attempt uint64 }

// claimed is a claim and what it got.
type claimed struct {
	op       api.ClaimTasks
	attempts []api.Attempt
	noRoom   bool
	took     time.Duration
}

// gotAll reports whether the queue may have more for this worker.
func (c claimed) gotAll() bool {
	return len(c.attempts) == int(*c.op.Max) || !c.op.Ahead && c.op.Free != nil && len(c.attempts) > 0 && len(c.attempts) == int(c.op.Free.GPUs)
}

// freed is the slots of a task that has ended.
type freed struct {
	slots  []*slot
	done   *uint64 // its task, if that succeeded
	short  bool    // it succeeded within shortTask
	unsent *report // of a task that was claimed ahead
}

func newWorkerLoop(w *worker, s *Session) *workerLoop {
	return &workerLoop{
		worker: w, session: s, free: w.newSlots(), held: map[attemptID]struct{}{}, failedOn: failedDevices{},
		claimed: make(chan claimed), failed: make(chan failed), freed: make(chan freed), reported: make(chan []report),
		watched: make(chan struct{}, maxWatched),
	}
}

// work returns once nothing is held, and the worker has stopped or the session has ended.
func (l *workerLoop) work(ctx context.Context) {
	running, cancel := mergeCancel(ctx, l.session.lifetime)
	defer cancel()
	accepting, cancel := mergeCancel(l.accepting, l.session.lifetime)
	defer cancel()
	// A claim ahead is answered even after the worker stops accepting, for as long as a task runs.
	// Otherwise what it took could not be handed back, and would wait for that task's end.
	busy, idle := context.WithCancel(running)
	defer idle()

	for stopped := accepting.Done(); ; {
		select {
		case <-l.Finish: // the goroutine that watches it may be late
			l.stopAccepting(errFinished)
		default:
		}
		isAccepting := accepting.Err() == nil && l.accepting.Err() == nil && running.Err() == nil
		if !isAccepting {
			l.send(running, l.ahead.handBack(l.Job))
		}
		for len(l.ahead.waiting) > 0 && l.start(running, l.ahead.waiting[0].Attempt, true) {
			l.ahead.pop()
		}
		if len(l.free) == l.Slots {
			if l.send(running, l.ahead.takeReports()); !isAccepting {
				idle()
			}
		}
		if !l.claiming && isAccepting && l.noRoom == nil {
			l.claimIfNeeded(accepting, busy)
		}
		if !l.claiming && len(l.held) == 0 && len(l.free) == l.Slots {
			return
		}
		select {
		case c := <-l.claimed:
			l.claiming = false
			l.accept(running, c)
		case f := <-l.failed:
			l.noteFailure(f)
		case f := <-l.freed:
			l.free, l.freedSince, l.noRoom = append(l.free, f.slots...), true, nil
			if f.done != nil {
				delete(l.failedOn, *f.done)
			}
			l.ahead.ended(f, time.Now())
		case reports := <-l.reported:
			for _, r := range reports {
				delete(l.held, r.attemptID)
			}
		case <-l.noRoom:
			l.noRoom = nil
		case <-l.ahead.reportsDue:
			l.send(running, l.ahead.takeReports())
		case <-l.ahead.overdue:
			l.send(running, l.ahead.handBack(l.Job))
		case <-stopped:
			stopped = nil
		}
	}
}

func (l *workerLoop) claimIfNeeded(ctx, aheadCtx context.Context) {
	// A slot is used again while its report travels, but reports do not pile up.
	free := l.toFill()
	most, ahead := min(int(free.CPUs), 2*l.Slots-len(l.held)), false
	if window := l.ahead.window(time.Now()); l.ClaimAhead && window > 0 {
		if 2*len(l.ahead.waiting) > window {
			return
		}
		most, ahead = min(len(l.free)+window-len(l.ahead.waiting), 2*l.Slots+3*window-len(l.held)), true
	}
	if most <= 0 {
		return
	}
	op := api.ClaimTasks{
		Job: l.Job, Member: l.ID, Incarnation: l.session.self.Incarnation, SkipFailed: true, Ahead: ahead,
		Max: new(uint32(min(most, api.MaxBatch))), Holding: make([]uint64, 0, len(l.held)),
		Capacity: &l.capacity, Free: &free,
	}
	for id := range l.held {
		op.Holding = append(op.Holding, id.task)
	}
	if l.claiming, l.freedSince = true, false; ahead {
		ctx = aheadCtx
	}
	go l.claim(ctx, op)
}

// claim sends what one claim gets. If it is cut short, whatever it may have taken
// goes back when the member does.
func (l *workerLoop) claim(ctx context.Context, op api.ClaimTasks) {
	wait, began := longPoll, time.Now()
	if op.Ahead { // a later task is for a worker that is idle then
		wait = 0
	}
	claim, err := call(ctx, l.session, func(ctx context.Context) (api.Claim, error) {
		return untilStored(ctx, l.client, "no task can start until there is space: %w", func(ctx context.Context) (api.Claim, error) {
			return l.sendClaim(ctx, op, wait)
		})
	})
	switch {
	case claim.Shutdown:
		l.stopAccepting(errFinished)
	case claim.NoSpace != "":
		l.client.warnings.warnf("no task can start until there is space: %w", &api.Error{Code: api.NoSpace, Message: claim.NoSpace})
	case err != nil && ctx.Err() == nil && l.session.Err() == nil:
		l.stopAccepting(err)
	}
	l.claimed <- claimed{op, claim.Tasks, claim.NoRoom, time.Since(began)}
}

// sendClaim gives the worker's sizes if the cluster has them, as a task that needs them may come at any time.
func (w *worker) sendClaim(ctx context.Context, op api.ClaimTasks, wait time.Duration) (api.Claim, error) {
	if err := w.checkFormat(ctx); err != nil {
		return api.Claim{}, err
	}
	if !w.hasSizes.Load() {
		if w.Devices != nil && !op.Ahead {
			if op.Max = new(min(*op.Max, op.Free.GPUs)); *op.Max == 0 {
				return api.Claim{NoRoom: true}, nil
			}
		}
		op.Capacity, op.Free, wait = nil, nil, min(wait, formatWait)
	}
	return w.client.Claim(ctx, op, Wait(wait))
}

// checkFormat asks now and then until the cluster has sizes, as it may be upgraded while the worker runs.
func (w *worker) checkFormat(ctx context.Context) error {
	if w.hasSizes.Load() || time.Since(w.formatChecked) < formatPause {
		return nil
	}
	status, err := fetch[api.Status](ctx, w.client, request{method: http.MethodGet, path: statusPath})
	if err == nil {
		w.formatChecked = time.Now()
		w.hasSizes.Store(status.Format >= sizesFormat)
	}
	return err
}

func (l *workerLoop) accept(ctx context.Context, c claimed) {
	if len(c.attempts) > 0 {
		l.gotTask()
	}
	if ctx.Err() != nil {
		return
	}
	if c.noRoom {
		l.notePassedOver(nil) // the next task may need those slots too
		if !l.freedSince {
			l.noRoom = time.After(noRoomPause)
		}
	}
	l.ahead.claimed(c, time.Now())
	for _, a := range c.attempts {
		id := attemptID{a.Task, a.Attempt}
		if l.held[id] = struct{}{}; c.op.Ahead {
			continue
		}
		if l.notePassedOver(l.failedOn[a.Task]); !l.start(ctx, a, false) {
			go l.report(ctx, report{id, api.RejectTask{Job: l.Job, Task: a.Task, Attempt: a.Attempt}})
		}
	}
}

// start reports whether the free slots could take the attempt.
func (l *workerLoop) start(ctx context.Context, a api.Attempt, ahead bool) bool {
	p, ok := l.takeSlots(a)
	if ok {
		go l.runTask(ctx, p, a, ahead)
	}
	return ok
}

func (l *workerLoop) send(ctx context.Context, reports []report) {
	if len(reports) > 0 {
		go l.report(ctx, reports...)
	}
}

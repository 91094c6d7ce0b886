package queue

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsd/nsd/api"
)

// StillRunning returns those of the attempts that are running, with their payloads.
func (qs *Queues) StillRunning(job uint32, attempts []api.Attempt) []api.Attempt {
	h, still := qs.head(job), []api.Attempt{}
	for _, a := range attempts {
		if t := h.view(qs.find(job, a.Task)); t != nil && t.State == running && t.Attempt == a.Attempt {
			a.Payload = orEmpty(t.Payload)
			still = append(still, a)
		}
	}
	return still
}

// Held returns the running tasks of an incarnation, apart from those in except.
func (qs *Queues) Held(job uint32, incarnation uint64, except []uint64) (ids []uint64) {
	except = slices.Sorted(slices.Values(except))
	for id := range qs.held.group(job, incarnation, 0) {
		if _, found := slices.BinarySearch(except, id); !found {
			ids = append(ids, id)
		}
	}
	return ids
}

// Release returns an incarnation's tasks, apart from those in except, to their
// old positions. That counts as no failure.
func (e *Edit) Release(incarnation uint64, except []uint64) {
	for _, id := range e.qs.Held(e.head.Job, incarnation, except) {
		e.update(e.find(id), func(t *task) { t.State = pending })
	}
}

// FailHeld fails the attempt of each task of a worker that timed out or was replaced,
// apart from those that may not have been running.
func (e *Edit) FailHeld(incarnation uint64) {
	for _, id := range e.qs.Held(e.head.Job, incarnation, nil) {
		if old := e.find(id); old.Ahead || e.head.Canceled {
			e.update(old, func(t *task) { t.State, t.NeverAhead = pending, true })
		} else {
			e.failAttempt(old, "the member timed out or was replaced", nil)
		}
	}
}

// Complete records the result of the running attempt. Repeating that succeeds,
// and leaves the first result.
func (e *Edit) Complete(op api.CompleteTask) (api.TaskStatus, error) {
	if t := e.find(op.Task); t != nil && t.State == done && t.Attempt == op.Attempt {
		return t.status(), nil
	}
	old, err := e.running(op.Task, op.Attempt)
	if err != nil {
		return api.TaskStatus{}, err
	}
	return e.update(old, func(t *task) {
		t.State, t.Result, t.ResultFile, t.Message, t.FailedOn = done, op.Result, op.ResultFile, "", ""
		t.took(op.TookMs)
	}).status(), nil
}

// Fail ends the running attempt in failure.
func (e *Edit) Fail(op api.FailTask) (api.TaskStatus, error) {
	old, err := e.running(op.Task, op.Attempt)
	if err != nil {
		return api.TaskStatus{}, err
	}
	return e.failAttempt(old, cmp.Or(op.Message, "it gave no reason"), op.TookMs).status(), nil
}

// Reject sends the running attempt's task to the back or, if it was claimed ahead, to
// its old position. That counts as no failure.
func (e *Edit) Reject(id, attempt uint64) (api.TaskStatus, error) {
	old, err := e.running(id, attempt)
	if err != nil {
		return api.TaskStatus{}, err
	}
	return e.update(old, func(t *task) {
		if t.State = pending; old.Ahead {
			t.Unstarted, t.StartedMs, t.EndedMs = t.Unstarted+1, 0, 0
		} else {
			t.Position = e.nextPosition()
		}
	}).status(), nil
}

// running returns the task if attempt is its running one.
func (e *Edit) running(id, attempt uint64) (*task, error) {
	switch t := e.find(id); {
	case id >= e.head.NextTask:
		return nil, errNoTask(e.head.Job, id)
	case t == nil:
		return nil, api.Fenced.Errorf("task %d was canceled or freed; drop it", id)
	case e.head.Canceled:
		return nil, api.Fenced.Errorf("job %d was canceled; drop task %d", e.head.Job, id)
	case t.State != running || t.Attempt != attempt:
		return nil, api.Fenced.Errorf("attempt %d of task %d is not running: the task is %s, at attempt %d; drop it",
			attempt, id, stateNames[t.State], t.Attempt)
	default:
		return t, nil
	}
}

// failAttempt ends a task's attempt in failure. If it has another, it goes to the back,
// so that a task that kills its workers does not hold up the rest.
func (e *Edit) failAttempt(old *task, why string, tookMs *int64) *task {
	return e.update(old, func(t *task) {
		t.took(tookMs)
		t.Message = fmt.Sprintf("attempt %d failed on member %s (host %s): %s", t.Attempt, t.Member, t.Host, why)
		if t.Failures++; t.Failures >= t.MaxAttempts {
			t.State, t.FailedOn = dead, ""
			return
		}
		if t.State, t.Position = pending, e.nextPosition(); e.format >= 2 {
			t.FailedOn = t.FailedOn.with(t.Member)
		}
	})
}

// took dates an attempt's end by its worker's measure, if there is one. The claim and the
// report may have been stamped by two leaders, or by a clock that stepped in between.
func (t *task) took(ms *int64) {
	if ms != nil && t.StartedMs != 0 {
		t.EndedMs = t.StartedMs + *ms
	}
}

func (t *task) status() api.TaskStatus {
	return api.TaskStatus{Task: t.ID, State: stateNames[t.State], Attempt: t.Attempt}
}

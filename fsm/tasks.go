package fsm

import (
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/notify"
	"github.com/nsd/nsd/internal/state/queue"
)

// editQueue changes a job's queue, and notes whom that concerns.
func (t *tx) editQueue(job uint32, change func(*queue.Edit)) {
	before, e := t.Tasks.Claimable(job), t.Tasks.Edit(job, t.Format(), t.jobTime(job))
	if change(e); !e.Changed {
		return
	}
	t.note(true, notify.Tasks(job))
	t.reindex(job)
	for _, id := range e.Ended {
		t.note(true, notify.Task(job, id))
	}
	// With sizes, a submit or a worker's leaving can settle a queue too. Its waiters see whether it has.
	q := t.Tasks.Counts(job, 0)
	if q.Running == 0 && (q.Pending == 0 && len(e.Ended) > 0 || q.EmptySweep || t.Tasks.HasSizes(job)) {
		t.note(true, notify.Queue(job))
	}
	t.changes.Offers = append(t.changes.Offers, state.Offer{In: t.Namespace, Job: job, Tasks: max(t.Tasks.Claimable(job), before) - before})
}

// onQueue applies an operation to the queue of a job that must exist.
func onQueue[Reply any](t *tx, job uint32, apply func(*queue.Edit) (Reply, error)) (reply Reply, err error) {
	if _, err = t.Jobs.Get(job); err == nil {
		t.editQueue(job, func(e *queue.Edit) { reply, err = apply(e) })
	}
	return reply, err
}

func (t *tx) submitTasks(op api.SubmitTasks) (api.TaskIDs, error) {
	if err := t.checkOpen(op.Job); err != nil && t.Tasks.IsNew(op) {
		return api.TaskIDs{}, err
	}
	if err := t.Tasks.CheckSizes(op); err != nil {
		return api.TaskIDs{}, err
	}
	return onQueue(t, op.Job, func(e *queue.Edit) (api.TaskIDs, error) { return e.Submit(op.Tasks), nil })
}

// checkOpen refuses more work for a job that is closed.
func (t *tx) checkOpen(job uint32) error {
	if pulse, _ := t.Members.Pulse(job); pulse.State.Closed() {
		return api.Conflict.Errorf("job %d has %s, so no task of it would run; use a new job", job, pulse.State)
	}
	return nil
}

// taskIsNew counts an empty sweep as new if it would add a queue.
func taskIsNew(t *tx, op api.SubmitTasks) bool {
	return t.Tasks.IsNew(op) || t.Format() >= 3 && !t.Tasks.HadTasks(op.Job)
}

func hasNeeds(op api.SubmitTasks) bool {
	return slices.ContainsFunc(op.Tasks, func(t api.NewTask) bool { return t.Needs != nil })
}

func (t *tx) completeTask(op api.CompleteTask) (api.TaskStatus, error) {
	return onQueue(t, op.Job, func(e *queue.Edit) (api.TaskStatus, error) { return e.Complete(op) })
}

func (t *tx) failTask(op api.FailTask) (api.TaskStatus, error) {
	return onQueue(t, op.Job, func(e *queue.Edit) (api.TaskStatus, error) { return e.Fail(op) })
}

func (t *tx) rejectTask(op api.RejectTask) (api.TaskStatus, error) {
	return onQueue(t, op.Job, func(e *queue.Edit) (api.TaskStatus, error) { return e.Reject(op.Task, op.Attempt) })
}

func (t *tx) cancelTask(op api.CancelTask) (api.Deleted, error) {
	return onQueue(t, op.Job, func(e *queue.Edit) (api.Deleted, error) { return e.Cancel(op.Task, op.State) })
}

// cancelQueue stops the running tasks of a job that is being canceled.
func (t *tx) cancelQueue(job uint32) { t.editQueue(job, (*queue.Edit).CancelAll) }

func (t *tx) deleteTasks(op api.DeleteTasks) (api.Deleted, error) {
	return onQueue(t, op.Job, func(e *queue.Edit) (api.Deleted, error) { return e.Free(op.State) })
}

func (t *tx) retryTasks(op api.RetryTasks) (api.Retried, error) {
	if err := t.checkOpen(op.Job); err != nil && t.Tasks.Counts(op.Job, 0).Dead > 0 {
		return api.Retried{}, err
	}
	return onQueue(t, op.Job, func(e *queue.Edit) (api.Retried, error) { return e.Retry(), nil })
}

func (t *tx) retryTask(op api.RetryTask) (api.Retried, error) {
	if task, _ := t.Tasks.Get(op.Job, op.Task); task.State == api.Dead {
		if err := t.checkOpen(op.Job); err != nil {
			return api.Retried{}, err
		}
	}
	return onQueue(t, op.Job, func(e *queue.Edit) (api.Retried, error) { return e.RetryOne(op.Task) })
}

func (t *tx) drainQueue(op api.DrainQueue) (api.Queue, error)   { return t.setDraining(op.Job, true) }
func (t *tx) resumeQueue(op api.ResumeQueue) (api.Queue, error) { return t.setDraining(op.Job, false) }

func (t *tx) setDraining(job uint32, draining bool) (api.Queue, error) {
	return onQueue(t, job, func(e *queue.Edit) (api.Queue, error) {
		e.SetDraining(draining)
		return t.Queue(job)
	})
}

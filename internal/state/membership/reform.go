package membership

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/idtable"
)

// Reform applies op.
func (ms *Members) Reform(env Env, op api.Reform) error {
	e, err := ms.edit(env, op.Job)
	if err != nil || e.State.Closed() {
		return err
	}
	opens := e.sealed() && op.Generation == e.Generation
	// A failure may lose the race with another member's reform, and still count.
	counts := op.Failure != nil && op.Generation > e.FailedGeneration &&
		(opens || len(e.Roles) > 0 && op.Generation == e.Generation-1)
	if counts {
		e.fail(op.Generation, *op.Failure, op.Member, op.Output)
		e.FailedGeneration = op.Generation
		e.Restarts++
	}
	if opens {
		e.reform()
		e.recordReform()
	}
	if opens || counts {
		e.finish()
	}
	return nil
}

func (e *edit) reform() {
	e.State, e.ReformedMs = api.Forming, e.env.NowMs()
	e.Generation++
	e.clearBarriers(e.ID)
	for _, stored := range e.nonSpares() {
		if !stored.live() {
			e.drop(stored)
			continue
		}
		m := *stored
		if e.env.Format() >= 2 {
			m.FormerSlot = m.firstSlot()
		}
		m.Seat, m.Placement, m.Resumed = awaited, nil, false
		e.put(m)
	}
}

func (e *edit) recordReform() {
	message := "no restart is spent"
	if e.Restarts > e.before.Restarts {
		message = fmt.Sprintf("restart %d", e.Restarts)
	}
	e.record(api.EventReformed, message)
}

// Abort applies op.
func (ms *Members) Abort(env Env, op api.Abort) error {
	e, err := ms.edit(env, op.Job)
	if err != nil || e.State.Closed() || cmp.Or(op.Generation, e.Generation) != e.Generation {
		return err
	}
	if op.Failure != nil {
		e.fail(e.Generation, *op.Failure, op.Member, op.Output)
	}
	at := e.close(api.EventFailed, op.Message).At
	if e.LastFailure == nil {
		e.LastFailure = &api.Failure{Message: op.Message, At: at}
	}
	e.finish()
	return nil
}

// Cancel fails a job at the wish of a user, who may have no name.
func (ms *Members) Cancel(env Env, job uint32, user string) error {
	e, err := ms.edit(env, job)
	if err != nil || e.State.Closed() {
		return err
	}
	message := "it was canceled"
	if user != "" {
		message += " by " + user
	}
	e.Canceled = true
	e.close(api.EventCanceled, message)
	e.finish()
	return nil
}

func (e *edit) close(kind api.EventKind, message string) api.Event {
	e.State, e.AbortMessage = api.Failed, message
	return e.record(kind, message)
}

// Skip fences every member, and moves the counters of every job forward by n. A
// sealed job forms anew.
func (ms *Members) Skip(env Env, n uint64) {
	for _, j := range slices.Collect(ms.jobs.Values()) {
		e, _ := ms.edit(env, j.ID)
		for _, m := range e.all(e.ID) {
			if m.live() {
				e.markGone(*m, api.TimedOut)
			}
		}
		if e.sealed() {
			e.reform()
		}
		e.Generation = idtable.SkipToken(e.Generation, n)
		e.Epoch = idtable.SkipToken(e.Epoch, n)
		e.Incarnations = idtable.SkipToken(e.Incarnations, n)
		e.finish()
	}
}

// CheckGeneration refuses a wait for a value once its generation is over or has lost a member.
func (ms *Members) CheckGeneration(job uint32, generation uint64) error {
	switch j, err := ms.find(job); {
	case err != nil:
		return err
	case j.Generation != generation:
		return j.errGeneration(generation)
	case j.State == api.Degraded || j.State.Closed():
		return api.Conflict.Errorf("job %d is %s and no longer ready, so the value may never come", job, j.State)
	}
	return nil
}

func (j *job) errGeneration(given uint64) error {
	return api.Conflict.Errorf("job %d is in generation %d, not %d; register again", j.ID, j.Generation, given)
}

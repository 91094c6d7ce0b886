package fsm

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/notify"
)

// jobTime returns the time to show for what happens in a job now. It never goes back
// within the job, and a leader's wrong clock spoils no other job's.
func (t *tx) jobTime(job uint32) int64 {
	return max(t.wallMs, t.History.LatestMs(job), t.Tasks.LastMs(job))
}

// record adds an event to a job's history, and returns it with its time and seq.
// Many events come of what cannot be refused, so past the quota's margin one is
// not kept, and has no seq.
func (t *tx) record(job uint32, e api.Event) api.Event {
	if t.Format() < 2 {
		return e
	}
	switch e.At = t.History.Stamp(job, e.Kind, t.jobTime(job)); e.Kind {
	case api.EventFinished, api.EventFailed, api.EventCanceled:
		t.resetIdle(job)
	}
	if !t.pastMargin() {
		e.Seq = t.History.Add(job, e, t.NowMs)
	}
	t.note(true, notify.Events(job))
	return e
}

// reindex must follow a change of a job's name, state, members or tasks.
func (t *tx) reindex(job uint32) {
	if t.Reindex(job) {
		t.resetIdle(job)
	}
}

// resetIdle makes a prune count a job's idle time from now.
func (t *tx) resetIdle(job uint32) {
	if t.Format() >= 2 {
		t.History.ResetIdle(job, t.NowMs)
	}
}

func (t *tx) addOutput(op api.AddOutput) (api.Empty, error) {
	pulse, err := t.Members.Pulse(op.Job)
	switch {
	case err != nil:
		return api.Empty{}, err
	case op.Generation > pulse.Generation:
		return api.Empty{}, api.Conflict.Errorf("job %d is in generation %d, and has had no generation %d", op.Job, pulse.Generation, op.Generation)
	case t.History.WantsOutput(op):
		e := t.record(op.Job, api.Event{
			Kind: api.EventFailure, Generation: op.Generation, Member: op.Member, Host: op.Host, Rank: op.Rank,
			Message: op.Message, Output: op.Output,
		})
		t.History.CountOutput(op.Job, e.Seq)
	}
	return api.Empty{}, nil
}

package fsm

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/feed"
	"github.com/nsd/nsd/internal/state/membership"
	"github.com/nsd/nsd/internal/state/notify"
	"github.com/nsd/nsd/internal/state/queue"
)

func (t *tx) register(op api.Register) (api.Member, error) {
	return t.Members.Register(membershipEnv{t}, op, t.command.Caller)
}

func (t *tx) unregister(op api.Unregister) (api.Member, error) {
	if t.pastMargin() { // since this cannot be refused
		op.Reason = ""
	}
	return t.Members.Unregister(membershipEnv{t}, op)
}

func (t *tx) reform(op api.Reform) (api.Job, error) {
	if err := t.Members.Reform(membershipEnv{t}, op); err != nil {
		return api.Job{}, err
	}
	return t.Job(op.Job)
}

func (t *tx) abort(op api.Abort) (api.Job, error) {
	if err := t.Members.Abort(membershipEnv{t}, op); err != nil {
		return api.Job{}, err
	}
	return t.Job(op.Job)
}

func (t *tx) exclude(op api.Exclude) (api.Job, error) {
	if err := t.Members.Exclude(membershipEnv{t}, op); err != nil {
		return api.Job{}, err
	}
	return t.Job(op.Job)
}

func (t *tx) joinGroup(op api.JoinGroup) (api.Group, error) {
	return t.Members.Join(membershipEnv{t}, op)
}
func (t *tx) leaveGroup(op api.LeaveGroup) (api.Group, error) {
	return t.Members.Leave(membershipEnv{t}, op)
}
func (t *tx) arrive(op api.Arrive) (membership.Arrival, error) {
	return t.Members.Arrive(membershipEnv{t}, op)
}

func (t *tx) deleteBarrier(op api.DeleteBarrier) (api.Empty, error) {
	return api.Empty{}, t.Members.DeleteBarrier(membershipEnv{t}, op)
}

func memberIsNew(t *tx, op api.Register) bool {
	_, err := t.Members.Get(op.Job, op.ID)
	return err != nil
}

func groupGrows(t *tx, op api.JoinGroup) bool { return !t.Members.InGroup(op) }

// hear ends a member's silence, or refuses one that is not live in that incarnation.
func (t *tx) hear(job uint32, id string, incarnation uint64) error {
	if t.command.Woken {
		return t.Members.CheckLive(job, id, incarnation)
	}
	return t.Members.ClearSilence(membership.Ref{Job: job, ID: id, Incarnation: incarnation})
}

// membershipEnv is the rest of the state, as the rules of membership see it.
type membershipEnv struct{ t *tx }

func (w membershipEnv) NowMs() int64 { return w.t.NowMs }

func (w membershipEnv) Format() int { return w.t.Format() }

func (w membershipEnv) Record(job uint32, e api.Event) api.Event { return w.t.record(job, e) }

func (w membershipEnv) Amend(job uint32, seq uint64, cause api.Event) bool {
	if w.t.pastMargin() {
		return false
	}
	w.t.History.Amend(job, seq, cause)
	return true
}

func (w membershipEnv) ReserveVpid(job uint32) (uint32, error) {
	vpids, err := w.t.reserveVpids(api.ReserveVpids{Job: job, Count: 1})
	return vpids.Start, err
}

func (w membershipEnv) Changed(job uint32, what membership.Change, name string) {
	switch what {
	case membership.Detail:
		w.t.reindex(job)
		w.t.note(true)
	case membership.Epoch:
		w.t.reindex(job)
		w.t.note(true, notify.Job(job))
		w.t.changes.Offers = append(w.t.changes.Offers, state.Offer{In: w.t.Namespace, Job: job}) // it may have closed
	case membership.Loss:
		w.t.reindex(job)
		w.t.note(true, notify.Loss(job))
	case membership.Member:
		w.t.note(true, notify.Member(job, name))
	case membership.Group:
		w.t.note(true, notify.Group(job, name))
	case membership.Barrier:
		w.t.note(true, notify.Barrier(job, name))
	}
}

func (w membershipEnv) PublishAll(job uint32) {
	w.t.feed.Reset(w.t.index, w.t.Name, feed.Members(job))
}

func (w membershipEnv) Publish(m api.Member, dropped bool) {
	w.t.publish(feed.Members(m.Job), api.Change{Member: &m, Deleted: dropped})
}

func (w membershipEnv) Gone(who membership.Ref, lost bool) {
	if pulse, _ := w.t.Members.Pulse(who.Job); !pulse.State.Closed() {
		w.t.resetIdle(who.Job)
	}
	w.t.keysWent(&who.Job, w.t.Meta.DeleteOwned(who.Job, who.Incarnation))
	w.t.editQueue(who.Job, func(e *queue.Edit) {
		if e.RemoveWorker(who.ID); lost {
			e.FailHeld(who.Incarnation)
		} else {
			e.Release(who.Incarnation, nil)
		}
	})
}

package state

import "github.com/nsd/nsd/api"

// EmptyClaim returns the reply to a claim that gets no task.
func (n *Namespace) EmptyClaim(job uint32) api.Claim {
	return api.Claim{Tasks: []api.Attempt{}, Shutdown: n.ShouldShutdown(job)}
}

// ShouldShutdown reports whether a job is draining, closed or gone.
func (n *Namespace) ShouldShutdown(job uint32) bool {
	pulse, err := n.Members.Pulse(job)
	return err != nil || pulse.State.Closed() || n.Tasks.Counts(job, 0).Draining
}

// WouldClaim reports whether a claim under an idempotency key, which may be empty,
// must go through the log: it would take or hand back a task or make a worker known, or
// the key is in use. Otherwise it returns the reply.
func (n *Namespace) WouldClaim(op api.ClaimTasks, key string) (api.Claim, bool, error) {
	if err := n.Members.CheckLive(op.Job, op.Member, op.Incarnation); err != nil {
		return api.Claim{}, false, err
	}
	empty := n.EmptyClaim(op.Job)
	handsBack := op.Holding != nil && len(n.Tasks.Held(op.Job, op.Incarnation, op.Holding)) > 0
	hasTask, noRoom := n.Tasks.HasTaskFor(op)
	empty.NoRoom = noRoom && !empty.Shutdown
	if handsBack || n.Retries.Has(key) || !empty.Shutdown && (hasTask || n.Tasks.Introduces(op)) {
		return api.Claim{}, true, nil
	}
	return empty, false, nil
}

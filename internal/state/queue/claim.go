package queue

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// The most JSON that a claim has around its attempts, and each around its payload.
const (
	claimFrame   = len(`{"tasks":[],"shutdown":false}` + "\n")
	attemptFrame = len(`{"task":18446744073709551615,"attempt":18446744073709551615,"payload":""},`)
)

// maxClaimGrowth bounds what one claim adds to the state, so that it stays within a
// quota's bound. Only a worker with a very long ID and host meets it.
const maxClaimGrowth = 4 << 20

// Claim gives w the tasks that op asks for, from the front of the queue, as many as
// fit in one reply. The caller must not change their payloads.
func (e *Edit) Claim(w Worker, op api.ClaimTasks) []api.Attempt {
	attempts, most, bytesLeft := []api.Attempt{}, uint32(1), api.MaxPageBytes-claimFrame
	if op.Max != nil {
		most = *op.Max
	}
	if e.format >= 2 {
		most = min(most, uint32(maxClaimGrowth/(len(w.Member)+len(w.Host)+w.lossBytes())))
	}
	for !e.head.Draining && uint32(len(attempts)) < most {
		old := e.qs.match(op)
		if old == nil {
			break
		}
		if bytesLeft -= attemptFrame + base64Len(old.Payload); bytesLeft < 0 && len(attempts) > 0 {
			break
		}
		t := e.update(old, func(t *task) {
			t.State, t.Attempt, t.Worker = running, t.Attempt+1, w
			t.StartedMs, t.EndedMs, t.Ahead = e.head.LastMs, 0, op.Ahead
		})
		attempts = append(attempts, api.Attempt{Task: t.ID, Attempt: t.Attempt, Payload: orEmpty(t.Payload)})
	}
	if op.SkipFailed || len(attempts) > 0 {
		e.addWorker(w.Member)
	}
	return attempts
}

func base64Len(data []byte) int { return (len(data) + 2) / 3 * 4 }

// match returns the task that a claim would take next, or nil. It alone decides
// which worker gets which task.
func (qs *Queues) match(op api.ClaimTasks) (t *task) {
	if id, ok := qs.order.first(op.Job); ok {
		t = qs.find(op.Job, id)
	}
	for position, front := range table.Under(qs.failed.fronts, op.Job, 0) {
		if t != nil && t.Position < position {
			break
		}
		if !qs.skips(op, front.failedOn) {
			t = qs.find(op.Job, front.id)
			break
		}
	}
	if t != nil && op.Ahead && t.NeverAhead {
		return nil
	}
	return t
}

// skips reports whether a claim leaves to others the tasks that have failed on a set.
func (qs *Queues) skips(op api.ClaimTasks, failedOn memberSet) bool {
	if op.SkipFailed && failedOn.has(op.Member) {
		for member := range table.Under(qs.workers, op.Job, "") {
			if !failedOn.has(member) {
				return true
			}
		}
	}
	return false
}

// HasTaskFor reports whether a claim would take a task, unless the queue is draining.
func (qs *Queues) HasTaskFor(op api.ClaimTasks) bool { return qs.match(op) != nil }

// Introduces reports whether a claim makes its worker known even if it takes no task.
func (qs *Queues) Introduces(op api.ClaimTasks) bool {
	return op.SkipFailed && !qs.hasWorker(op.Job, op.Member)
}

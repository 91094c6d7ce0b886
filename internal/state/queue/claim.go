package queue

import (
	"cmp"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// The most JSON that a claim has around its attempts, and each around its payload.
const (
	claimFrame   = len(`{"tasks":[],"shutdown":false}` + "\n")
	attemptFrame = len(`{"task":18446744073709551615,"attempt":18446744073709551615,"payload":""},`)
	needsFrame   = len(`,"needs":{"gpus":1048576,"cpus":1048576}`)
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
	op.Free = cmp.Or(op.Free, op.Capacity)
	for !e.head.Draining && uint32(len(attempts)) < most {
		old, _ := e.qs.match(op)
		if old == nil {
			break
		}
		if old.Needs != nil {
			bytesLeft -= needsFrame
		}
		if bytesLeft -= attemptFrame + base64Len(old.Payload); bytesLeft < 0 && len(attempts) > 0 {
			break
		}
		t := e.update(old, func(t *task) {
			t.State, t.Attempt, t.Worker = running, t.Attempt+1, w
			t.StartedMs, t.EndedMs, t.Ahead = e.head.LastMs, 0, op.Ahead
		})
		attempts = append(attempts, api.Attempt{Task: t.ID, Attempt: t.Attempt, Payload: orEmpty(t.Payload), Needs: t.Needs})
		if op.Free != nil && !op.Ahead {
			op.Free = new(without(*op.Free, sizeOf(t.Needs).on(capacityOf(op))))
		}
	}
	if e.qs.Introduces(op) || len(attempts) > 0 {
		e.addWorker(op)
	}
	return attempts
}

func base64Len(data []byte) int { return (len(data) + 2) / 3 * 4 }

// match returns the task that a claim would take next, or nil. It alone decides
// which worker gets which task.
//
// That is the first task that the worker could ever run. If it has no room for that now, it gets
// none, and so empties until it has: small tasks never starve a large one.
func (qs *Queues) match(op api.ClaimTasks) (t *task, noRoom bool) {
	t = qs.firstRetried(op.Job)
	if id, ok := qs.order.first(op.Job); ok {
		t = earlier(qs.find(op.Job, id), t)
	}
	capacity, free := capacityOf(op), cmp.Or(op.Free, op.Capacity)
	for position, front := range table.Under(qs.lined.fronts, op.Job, 0) {
		if t != nil && t.Position < position {
			break
		}
		if front.size.fits(capacity) && !qs.leavesToOthers(op, front) {
			t = qs.find(op.Job, front.id)
			break
		}
	}
	switch {
	case t == nil, op.Ahead && (t.NeverAhead || t.Needs != nil):
		return nil, false
	case !op.Ahead && free != nil && !free.Covers(sizeOf(t.Needs).on(capacity)):
		return nil, true
	}
	return t, false
}

// earlier returns the one of two pending tasks that is ahead. The second may be nil.
func earlier(a, b *task) *task {
	if b != nil && cmp.Or(cmp.Compare(b.Position, a.Position), cmp.Compare(b.ID, a.ID)) < 0 {
		return b
	}
	return a
}

// leavesToOthers reports whether a task has failed on a claim's worker, and another can try it.
func (qs *Queues) leavesToOthers(op api.ClaimTasks, t linedTask) bool {
	return op.SkipFailed && t.failedOn.has(op.Member) && qs.anyWorkerFits(op.Job, t.size, t.failedOn)
}

// HasTaskFor reports whether a claim would take a task, unless the queue is draining.
// If not, noRoom says whether that is for lack of free resources.
func (qs *Queues) HasTaskFor(op api.ClaimTasks) (has, noRoom bool) {
	t, noRoom := qs.match(op)
	return t != nil, noRoom
}

// Introduces reports whether a claim makes its worker known even if it takes no task.
func (qs *Queues) Introduces(op api.ClaimTasks) bool {
	return (op.SkipFailed || op.Capacity != nil) && !qs.knows(op)
}

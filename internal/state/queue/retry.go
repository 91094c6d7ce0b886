package queue

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// A retry makes all dead tasks pending in constant time. Their bucket swaps names with
// an empty one, the retried, where they read as pending until they are next changed.
// A snapshot stores them so, and they weigh the same, so nothing outside can tell.
type retry struct {
	swapped  bool   // the buckets of dead and retried tasks
	position uint64 // of all retried tasks
	waiting  uint64 // how many those are
}

// read returns a task as it is, given its row in the bucket of s.
func (h head) read(s state, t *task) *task {
	if s == retried {
		t = new(*t)
		t.revive(h.retry.position)
	}
	return t
}

func (t *task) revive(position uint64) { t.State, t.Position, t.Failures = pending, position, 0 }

// firstRetried returns nil if there is none.
func (qs *Queues) firstRetried(job uint32) *task {
	h := qs.head(job)
	for _, t := range table.Under(qs.tasks, h.bucket(retried), 0) {
		return h.read(retried, t)
	}
	return nil
}

// Retry puts the dead tasks at the back, with their failures reset.
func (e *Edit) Retry() api.Retried {
	h, count := &e.head, e.head.counts[dead]
	switch {
	case count == 0:
		return api.Retried{}
	case e.format < 3 || h.deadWithNeeds > 0: // the lines of sizes need a position for each task
		e.retryEach(e.nextPosition)
	case h.retry.waiting > 0: // the other bucket is not empty
		position := e.nextPosition()
		e.retryEach(func() uint64 { return position })
	default:
		h.retry = retry{swapped: !h.retry.swapped, position: e.nextPosition(), waiting: count}
		h.counts[pending], h.counts[dead] = h.counts[pending]+count, 0
	}
	e.saveHead()
	return api.Retried{Retried: count}
}

func (e *Edit) retryEach(position func() uint64) {
	tasks := e.inState(dead)
	e.unlinkAll(dead)
	for _, old := range tasks {
		t := new(*old)
		t.revive(position())
		e.qs.link(&e.head, t)
	}
}

// RetryOne is Retry for one task. It leaves one that is not dead.
func (e *Edit) RetryOne(id uint64) (api.Retried, error) {
	if id >= e.head.NextTask {
		return api.Retried{}, errNoTask(e.head.Job, id)
	}
	t := e.find(id)
	if t == nil || t.State != dead {
		return api.Retried{}, nil
	}
	e.update(t, func(t *task) { t.revive(e.nextPosition()) })
	return api.Retried{Retried: 1}, nil
}

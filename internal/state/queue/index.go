package queue

import (
	"cmp"
	"iter"

	"github.com/nsd/nsd/internal/table"
)

// An index orders the IDs of tasks by job, then by a group, then by ID.
type index struct {
	*table.Table[indexKey, struct{}]
}

type indexKey struct {
	job       uint32
	group, id uint64
}

func newIndex() index {
	compare := func(a, b indexKey) int {
		return cmp.Or(cmp.Compare(a.job, b.job), cmp.Compare(a.group, b.group), cmp.Compare(a.id, b.id))
	}
	return index{table.NewGrouped(compare, table.Flat[indexKey, struct{}](rowCost), func(k indexKey) int64 { return int64(k.job) })}
}

func (x index) add(t *task, group uint64)    { x.Put(indexKey{t.Job, group, t.ID}, struct{}{}) }
func (x index) remove(t *task, group uint64) { x.Delete(indexKey{t.Job, group, t.ID}) }

func (x index) drop(job uint32) { x.DeleteGroup(indexKey{job: job}) }

// first returns the first ID of a job.
func (x index) first(job uint32) (id uint64, ok bool) {
	for key := range x.From(indexKey{job: job}) {
		return key.id, key.job == job
	}
	return 0, false
}

// group yields the IDs of one group, starting at from.
func (x index) group(job uint32, group, from uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for key := range x.From(indexKey{job, group, from}) {
			if key.job != job || key.group != group || !yield(key.id) {
				return
			}
		}
	}
}

func (x index) hasGroup(job uint32, group uint64) bool {
	for range x.group(job, group, 0) {
		return true
	}
	return false
}

// link stores a task, and enters it in the indexes and counts.
func (qs *Queues) link(h *head, t *task) {
	h.counts[t.State]++
	qs.tasks.Put(table.PairOf(h.bucket(t.State), t.ID), t)
	if t.Name != "" {
		qs.byName.Put(table.PairOf(h.bucket(t.State), t.Name), t.ID)
	}
	switch {
	case t.State == dead && t.Needs != nil:
		h.deadWithNeeds++
	case t.State == pending && t.isLined():
		qs.lined.add(t)
	case t.State == pending:
		qs.order.add(t, t.Position)
	case t.State == running:
		if !qs.held.hasGroup(t.Job, t.Incarnation) {
			h.busy++
		}
		qs.held.add(t, t.Incarnation)
	}
}

// unlink undoes link.
func (qs *Queues) unlink(h *head, t *task) {
	h.counts[t.State]--
	if !qs.takeOut(h.bucket(t.State), t) {
		qs.takeOut(h.bucket(retried), t)
		h.retry.waiting--
		return
	}
	switch {
	case t.State == dead && t.Needs != nil:
		h.deadWithNeeds--
	case t.State == pending && t.isLined():
		qs.lined.remove(t)
	case t.State == pending:
		qs.order.remove(t, t.Position)
	case t.State == running:
		qs.held.remove(t, t.Incarnation)
		if !qs.held.hasGroup(t.Job, t.Incarnation) {
			h.busy--
		}
	}
}

package queue

import (
	"fmt"
	"slices"

	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/idtable"
	"github.com/nsd/nsd/internal/table/record"
)

// Skip gives up a job's next n task IDs, and the next n attempts of each task
// that could run again. It is for a restore into a new cluster, where no member is
// live, so running tasks become pending with no failure counted.
func (qs *Queues) Skip(job uint32, n uint64) {
	e := &Edit{qs: qs, head: qs.head(job)}
	e.head.NextTask = idtable.SkipToken(e.head.NextTask, n)
	e.saveHead()
	for _, old := range slices.Concat(e.inState(pending), e.inState(retried), e.inState(running), e.inState(dead)) {
		e.update(old, func(t *task) {
			if t.Attempt = idtable.SkipToken(t.Attempt, n); t.State == running {
				t.State = pending
			}
		})
	}
}

// Bytes estimates the memory of the queues.
func (qs *Queues) Bytes() int64 {
	return qs.heads.Bytes() + qs.tasks.Bytes() + qs.byName.Bytes() + qs.workers.Bytes() +
		qs.order.Bytes() + qs.lined.bytes() + qs.held.Bytes()
}

// Clone returns an independent copy in constant time.
func (qs *Queues) Clone() *Queues {
	return &Queues{
		qs.heads.Clone(), qs.tasks.Clone(), qs.byName.Clone(), qs.workers.Clone(),
		index{qs.order.Clone()}, qs.lined.clone(), index{qs.held.Clone()},
	}
}

// Save writes the queues.
func (qs *Queues) Save(put record.Put) {
	record.Write(put, "queues", qs.heads.Values())
	record.Write(put, "workers", qs.workers.Values())
	record.Write(put, "tasks", func(yield func(*task) bool) {
		for h := range qs.heads.Values() {
			for _, t := range qs.inStates(h.Job, allStates, 0) {
				if !yield(t) {
					return
				}
			}
		}
	})
}

// Load fills an empty set with what Save wrote.
func (qs *Queues) Load(next record.Next) error {
	record.ReadAll(next, "queues", func(h head) { qs.heads.Put(h.Job, h) })
	record.ReadAll(next, "workers", func(w knownWorker) { qs.workers.Put(table.PairOf(w.Job, w.Member), w) })
	return record.Read(next, "tasks", func(t task) error {
		e := &Edit{qs: qs, head: qs.head(t.Job)}
		switch {
		case t.ID >= e.head.NextTask || t.Position >= e.head.NextPosition:
			return fmt.Errorf("task %d of job %d is ahead of its counters", t.ID, t.Job)
		case t.State > dead:
			return fmt.Errorf("task %d of job %d has an unknown state", t.ID, t.Job)
		case e.find(t.ID) != nil:
			return fmt.Errorf("task %d of job %d is there twice", t.ID, t.Job)
		}
		e.insert(&t)
		return nil
	})
}

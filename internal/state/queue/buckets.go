package queue

import (
	"iter"

	"github.com/nsd/nsd/internal/table"
)

// A bucket is a job's tasks in one state. They are stored apart from the others, so
// that a million of them can be freed at once.
type bucket int64

var allStates = []state{pending, running, done, dead, retried}

func (h head) bucket(s state) bucket {
	if h.retry.swapped && s >= dead {
		s = dead + retried - s
	}
	return bucket(h.Job)<<3 | bucket(s)
}

// find returns nil for a task that is absent.
func (qs *Queues) find(job uint32, id uint64) *task {
	h := qs.head(job)
	for _, s := range allStates {
		if t, ok := qs.tasks.Get(table.PairOf(h.bucket(s), id)); ok {
			return h.read(s, t)
		}
	}
	return nil
}

// inStates yields a job's tasks in any of the states by ID, starting at from.
func (qs *Queues) inStates(job uint32, states []state, from uint64) iter.Seq2[uint64, *task] {
	return func(yield func(uint64, *task) bool) {
		for h, next := qs.head(job), from; ; {
			// Take the bucket with the lowest ID, and follow it up to the next lowest.
			var lowest, second *task
			var lowestIn state
			for _, s := range states {
				for _, t := range table.Under(qs.tasks, h.bucket(s), next) {
					if lowest == nil || t.ID < lowest.ID {
						lowest, lowestIn, second = t, s, lowest
					} else if second == nil || t.ID < second.ID {
						second = t
					}
					break
				}
			}
			if lowest == nil {
				return
			}
			for id, t := range table.Under(qs.tasks, h.bucket(lowestIn), next) {
				if second != nil && id > second.ID {
					break
				}
				if !yield(id, h.read(lowestIn, t)) {
					return
				}
			}
			if second == nil {
				return
			}
			next = second.ID
		}
	}
}

// takeOut removes a task from a bucket, and reports whether it was there.
func (qs *Queues) takeOut(b bucket, t *task) bool {
	qs.byName.Delete(table.PairOf(b, t.Name))
	return qs.tasks.Delete(table.PairOf(b, t.ID))
}

func (qs *Queues) dropBucket(b bucket) {
	table.DeleteUnder(qs.tasks, b)
	table.DeleteUnder(qs.byName, b)
}

package queue

import (
	"iter"

	"github.com/nsd/nsd/internal/table"
)

// A bucket is a job's tasks in one state. They are stored apart from the others, so
// that a million of them can be freed at once.
type bucket int64

var allStates = []state{pending, running, done, dead}

func bucketOf(job uint32, s state) bucket { return bucket(job)<<2 | bucket(s) }

// find returns nil for a task that is absent.
func (qs *Queues) find(job uint32, id uint64) *task {
	for _, s := range allStates {
		if t, ok := qs.tasks.Get(table.PairOf(bucketOf(job, s), id)); ok {
			return t
		}
	}
	return nil
}

// inStates yields a job's tasks in any of the states by ID, starting at from.
func (qs *Queues) inStates(job uint32, states []state, from uint64) iter.Seq2[uint64, *task] {
	return func(yield func(uint64, *task) bool) {
		for next := from; ; {
			// Take the bucket with the lowest ID, and follow it up to the next lowest.
			var lowest, second *task
			for _, s := range states {
				for _, t := range table.Under(qs.tasks, bucketOf(job, s), next) {
					if lowest == nil || t.ID < lowest.ID {
						lowest, second = t, lowest
					} else if second == nil || t.ID < second.ID {
						second = t
					}
					break
				}
			}
			if lowest == nil {
				return
			}
			for id, t := range table.Under(qs.tasks, bucketOf(job, lowest.State), next) {
				if second != nil && id > second.ID {
					break
				}
				if !yield(id, t) {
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

func (qs *Queues) dropBucket(job uint32, s state) {
	table.DeleteUnder(qs.tasks, bucketOf(job, s))
	table.DeleteUnder(qs.byName, bucketOf(job, s))
}

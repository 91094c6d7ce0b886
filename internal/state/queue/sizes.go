package queue

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// A size is a task's needs, in a form that can be part of a key. It is 0 if the task names none.
type size uint64

func sizeOf(needs *api.Resources) size {
	if needs == nil {
		return 0
	}
	return size(needs.GPUs)<<32 | size(needs.Slots())
}

// on returns what a task of this size takes of a worker. One that names
// no needs has a slot, and a GPU if the worker has any.
func (s size) on(capacity api.Resources) api.Resources {
	if s == 0 {
		return api.Resources{GPUs: min(capacity.GPUs, 1), CPUs: 1}
	}
	return api.Resources{GPUs: uint32(s >> 32), CPUs: uint32(s)}
}

// fits reports whether a worker can ever run a task of this size. Every worker has one slot.
func (s size) fits(capacity api.Resources) bool {
	capacity.CPUs = capacity.Slots()
	return capacity.Covers(s.on(capacity))
}

func capacityOf(op api.ClaimTasks) api.Resources {
	if op.Capacity == nil {
		return api.Resources{}
	}
	return *op.Capacity
}

// without returns what is left of free, which covers the needs. Where a task takes the
// slot that comes with a GPU, that GPU is not free either.
func without(free, needs api.Resources) api.Resources {
	slots := free.Slots() - needs.Slots()
	return api.Resources{GPUs: min(free.GPUs-needs.GPUs, slots), CPUs: slots}
}

// CheckSizes refuses tasks that would give a queue more sizes than a claim should have to visit.
func (qs *Queues) CheckSizes(op api.SubmitTasks) error {
	added := map[size]bool{}
	for _, t := range op.Tasks {
		if t.Needs == nil {
			continue
		}
		if _, known := qs.lined.sizes.Get(table.PairOf(op.Job, sizeOf(t.Needs))); !known {
			added[sizeOf(t.Needs)] = true
		}
	}
	if len(added) > 0 && len(added)+len(table.AllUnder(qs.lined.sizes, op.Job)) > api.MaxSizes {
		return api.TooLarge.Errorf("the pending tasks of job %d may have %d different needs; round them up to fewer", op.Job, api.MaxSizes)
	}
	return nil
}

// HasSizes reports whether any pending task of a job names its needs.
func (qs *Queues) HasSizes(job uint32) bool {
	for range table.Under(qs.lined.sizes, job, 0) {
		return true
	}
	return false
}

// Unrunnable returns the pending tasks that are too large for every known worker, or nil.
func (qs *Queues) Unrunnable(job uint32) *api.Unrunnable {
	var u api.Unrunnable
	for s, count := range table.Under(qs.lined.sizes, job, 0) {
		if !s.fits(api.Resources{}) && !qs.anyWorkerFits(job, s, "") {
			next, _ := qs.lined.front(linedTask{job: job, size: s})
			u.Tasks, u.Sizes = u.Tasks+count, append(u.Sizes, api.TaskSize{Task: next.id, Needs: s.on(api.Resources{})})
		}
	}
	if u.Tasks == 0 {
		return nil
	}
	return &u
}

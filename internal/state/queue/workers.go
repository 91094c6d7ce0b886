package queue

import (
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// maxFailedOn is how many of the workers that it has failed on a task remembers.
const maxFailedOn = 8

// A memberSet is the IDs of members, oldest first, each followed by a line feed,
// which no ID can hold. It is a string so that it can be part of a key.
type memberSet string

func (s memberSet) has(member string) bool {
	return strings.Contains("\n"+string(s), "\n"+member+"\n")
}

func (s memberSet) with(member string) memberSet {
	if s.has(member) {
		return s
	}
	ids := append(slices.Collect(strings.Lines(string(s))), member+"\n")
	return memberSet(strings.Join(ids[max(0, len(ids)-maxFailedOn):], ""))
}

// A knownWorker is a live member that is known to run tasks. A failed task waits only
// for these, as a job may have members that never claim.
type knownWorker struct {
	Job    uint32 `codec:"job"`
	Member string `codec:"member"`
	GPUs   uint32 `codec:"gpus,omitempty"`
	CPUs   uint32 `codec:"cpus,omitempty"`
}

func (w knownWorker) capacity() api.Resources { return api.Resources{GPUs: w.GPUs, CPUs: w.CPUs} }

// knows reports whether a claim's worker is known, with the capacity that it gives.
func (qs *Queues) knows(op api.ClaimTasks) bool {
	w, ok := qs.workers.Get(table.PairOf(op.Job, op.Member))
	return ok && w.capacity() == capacityOf(op)
}

func (e *Edit) addWorker(op api.ClaimTasks) {
	if e.format >= 2 && !e.qs.knows(op) {
		has := capacityOf(op)
		e.qs.workers.Put(table.PairOf(op.Job, op.Member), knownWorker{op.Job, op.Member, has.GPUs, has.CPUs})
		e.saveHead()
	}
}

// anyWorkerFits reports whether a known worker, apart from those in except, can run tasks of a size.
func (qs *Queues) anyWorkerFits(job uint32, s size, except memberSet) bool {
	for member, w := range table.Under(qs.workers, job, "") {
		if s.fits(w.capacity()) && !except.has(member) {
			return true
		}
	}
	return false
}

// RemoveWorker is for a member that has gone: failed tasks wait for it no longer.
func (e *Edit) RemoveWorker(member string) {
	if e.qs.workers.Delete(table.PairOf(e.head.Job, member)) {
		e.saveHead()
	}
}

package queue

import (
	"cmp"
	"slices"
	"strings"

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
}

// hasWorker reports whether failed tasks wait for a member.
func (qs *Queues) hasWorker(job uint32, member string) bool {
	_, ok := qs.workers.Get(table.PairOf(job, member))
	return ok
}

func (e *Edit) addWorker(member string) {
	if e.format >= 2 && !e.qs.hasWorker(e.head.Job, member) {
		e.qs.workers.Put(table.PairOf(e.head.Job, member), knownWorker{e.head.Job, member})
		e.saveHead()
	}
}

// RemoveWorker is for a member that has gone: failed tasks wait for it no longer.
func (e *Edit) RemoveWorker(member string) {
	if e.qs.workers.Delete(table.PairOf(e.head.Job, member)) {
		e.saveHead()
	}
}

// A failedIndex orders pending tasks in a line for each set of workers that they have
// failed on, so that a claim passes over a whole line in one step.
type failedIndex struct {
	lines  *table.Table[failedTask, struct{}]
	fronts *table.Table[table.Pair[uint32, uint64], failedTask] // of the lines, by position
}

type failedTask struct {
	job          uint32
	failedOn     memberSet
	position, id uint64
}

func newFailedIndex() failedIndex {
	compare := func(a, b failedTask) int {
		return cmp.Or(cmp.Compare(a.job, b.job), cmp.Compare(a.failedOn, b.failedOn), cmp.Compare(a.position, b.position))
	}
	return failedIndex{
		table.NewGrouped(compare, table.Flat[failedTask, struct{}](rowCost), func(t failedTask) int64 { return int64(t.job) }),
		table.NewPairs(table.Flat[table.Pair[uint32, uint64], failedTask](rowCost)),
	}
}

func (x failedIndex) add(t *task) {
	x.change(t, func(row failedTask) { x.lines.Put(row, struct{}{}) })
}

func (x failedIndex) remove(t *task) {
	x.change(t, func(row failedTask) { x.lines.Delete(row) })
}

// change edits t's line, and keeps its front up to date.
func (x failedIndex) change(t *task, edit func(failedTask)) {
	if front, ok := x.front(t); ok {
		x.fronts.Delete(table.PairOf(t.Job, front.position))
	}
	edit(failedTask{t.Job, t.FailedOn, t.Position, t.ID})
	if front, ok := x.front(t); ok {
		x.fronts.Put(table.PairOf(t.Job, front.position), front)
	}
}

func (x failedIndex) front(t *task) (failedTask, bool) {
	for row := range x.lines.From(failedTask{job: t.Job, failedOn: t.FailedOn}) {
		return row, row.job == t.Job && row.failedOn == t.FailedOn
	}
	return failedTask{}, false
}

func (x failedIndex) drop(job uint32) {
	x.lines.DeleteGroup(failedTask{job: job})
	table.DeleteUnder(x.fronts, job)
}

func (x failedIndex) bytes() int64       { return x.lines.Bytes() + x.fronts.Bytes() }
func (x failedIndex) clone() failedIndex { return failedIndex{x.lines.Clone(), x.fronts.Clone()} }

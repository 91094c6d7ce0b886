package queue

import (
	"cmp"

	"github.com/nsd/nsd/internal/table"
)

// A lineIndex orders pending tasks in a line for each size and set of workers that they have
// failed on, so that a claim passes over a whole line in one step.
type lineIndex struct {
	lines  *table.Table[linedTask, struct{}]
	fronts *table.Table[table.Pair[uint32, uint64], linedTask] // of the lines, by position
	sizes  *table.Table[table.Pair[uint32, size], uint64]      // how many tasks have each
}

type linedTask struct {
	job          uint32
	size         size
	failedOn     memberSet
	position, id uint64
}

func newLineIndex() lineIndex {
	compare := func(a, b linedTask) int {
		return cmp.Or(cmp.Compare(a.job, b.job), cmp.Compare(a.size, b.size), cmp.Compare(a.failedOn, b.failedOn), cmp.Compare(a.position, b.position))
	}
	return lineIndex{
		table.NewGrouped(compare, table.Flat[linedTask, struct{}](rowCost), func(t linedTask) int64 { return int64(t.job) }),
		table.NewPairs(table.Flat[table.Pair[uint32, uint64], linedTask](rowCost)),
		table.NewPairs(table.Flat[table.Pair[uint32, size], uint64](rowCost)),
	}
}

// isLined reports whether a task, while it is pending, is in a line and not in the plain order.
func (t *task) isLined() bool { return t.FailedOn != "" || t.Needs != nil }

func (x lineIndex) add(t *task) {
	x.change(t, func(row linedTask) { x.lines.Put(row, struct{}{}) })
	if t.Needs != nil {
		key := table.PairOf(t.Job, sizeOf(t.Needs))
		count, _ := x.sizes.Get(key)
		x.sizes.Put(key, count+1)
	}
}

func (x lineIndex) remove(t *task) {
	x.change(t, func(row linedTask) { x.lines.Delete(row) })
	key := table.PairOf(t.Job, sizeOf(t.Needs))
	if count, _ := x.sizes.Get(key); count > 1 {
		x.sizes.Put(key, count-1)
	} else {
		x.sizes.Delete(key)
	}
}

// change edits t's line, and keeps its front up to date.
func (x lineIndex) change(t *task, edit func(linedTask)) {
	row := linedTask{t.Job, sizeOf(t.Needs), t.FailedOn, t.Position, t.ID}
	if front, ok := x.front(row); ok {
		x.fronts.Delete(table.PairOf(t.Job, front.position))
	}
	edit(row)
	if front, ok := x.front(row); ok {
		x.fronts.Put(table.PairOf(t.Job, front.position), front)
	}
}

// front returns the first task in t's line or, if that is empty, in the next one.
func (x lineIndex) front(t linedTask) (_ linedTask, sameLine bool) {
	t.position = 0
	for row := range x.lines.From(t) {
		return row, row.job == t.job && row.size == t.size && row.failedOn == t.failedOn
	}
	return linedTask{}, false
}

func (x lineIndex) drop(job uint32) {
	x.lines.DeleteGroup(linedTask{job: job})
	table.DeleteUnder(x.fronts, job)
	table.DeleteUnder(x.sizes, job)
}

func (x lineIndex) bytes() int64 { return x.lines.Bytes() + x.fronts.Bytes() + x.sizes.Bytes() }

func (x lineIndex) bytesOf(job uint32) int64 {
	return x.lines.GroupBytes(linedTask{job: job}) + table.BytesUnder(x.fronts, job) + table.BytesUnder(x.sizes, job)
}

func (x lineIndex) clone() lineIndex {
	return lineIndex{x.lines.Clone(), x.fronts.Clone(), x.sizes.Clone()}
}

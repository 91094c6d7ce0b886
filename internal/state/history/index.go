package history

import (
	"cmp"
	"iter"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

const indexCost = 64 // of a row, whose strings are shared with other tables

// A Filter picks jobs. A field that is zero picks all. With every field set, it
// describes one job.
type Filter struct {
	Label string
	State api.JobState
	// Active picks the jobs that are not closed, and have a live member or an unfinished task.
	Active bool
}

func (f Filter) picks(job Filter) bool {
	return cmp.Or(f.Label, job.Label) == job.Label && cmp.Or(f.State, job.State) == job.State && (!f.Active || job.Active)
}

// An Index finds the jobs that a filter picks without visiting the others. It is
// derived from the other tables, at every format, and is not saved.
type Index struct {
	jobs   *table.Table[uint32, Filter]
	active *table.Table[uint32, Filter]
	lists  *table.Table[listKey, uint32]
}

// A listKey is a job's place in the list of its label, of its state, or of both.
type listKey struct {
	label string
	state api.JobState
	job   uint32
}

func compareListKeys(a, b listKey) int {
	return cmp.Or(strings.Compare(a.label, b.label), cmp.Compare(a.state, b.state), cmp.Compare(a.job, b.job))
}

func (f Filter) listKeys(job uint32) []listKey {
	if f.Label == "" {
		return []listKey{{"", f.State, job}}
	}
	return []listKey{{"", f.State, job}, {f.Label, "", job}, {f.Label, f.State, job}}
}

// NewIndex returns the index of no jobs.
func NewIndex() *Index {
	return &Index{
		jobs: table.New(cmp.Compare, table.Flat[uint32, Filter](indexCost)),
		// Its rows are paid for by the member or task that makes a job active.
		active: table.New(cmp.Compare, table.Flat[uint32, Filter](0)),
		lists:  table.New(compareListKeys, table.Flat[listKey, uint32](indexCost)),
	}
}

// Put lists a job as is describes it, and returns how it was listed before.
func (x *Index) Put(job uint32, is Filter) (was Filter) {
	if was, _ = x.jobs.Get(job); was == is {
		return was
	}
	x.Drop(job)
	x.jobs.Put(job, is)
	if is.Active {
		x.active.Put(job, is)
	}
	for _, k := range is.listKeys(job) {
		x.lists.Put(k, job)
	}
	return was
}

// Drop takes a job out of every list.
func (x *Index) Drop(job uint32) {
	if was, ok := x.jobs.Get(job); ok {
		x.jobs.Delete(job)
		x.active.Delete(job)
		for _, k := range was.listKeys(job) {
			x.lists.Delete(k)
		}
	}
}

// Picks reports whether f picks a job.
func (x *Index) Picks(f Filter, job uint32) bool {
	is, ok := x.jobs.Get(job)
	return ok && f.picks(is)
}

// Jobs yields the jobs that f picks, from the ID from upwards or, if newest, downwards.
func (x *Index) Jobs(f Filter, from uint32, newest bool) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		if f.Active || f == (Filter{}) {
			jobs := x.jobs
			if f.Active {
				jobs = x.active
			}
			for job, is := range scan(jobs, from, newest) {
				if f.picks(is) && !yield(job) {
					return
				}
			}
			return
		}
		for k, job := range scan(x.lists, listKey{f.Label, f.State, from}, newest) {
			if k.label != f.Label || k.state != f.State || !yield(job) {
				return
			}
		}
	}
}

func scan[K, V any](t *table.Table[K, V], from K, down bool) iter.Seq2[K, V] {
	if down {
		return t.DownFrom(from)
	}
	return t.From(from)
}

// Bytes estimates the memory of the index.
func (x *Index) Bytes() int64 { return x.jobs.Bytes() + x.lists.Bytes() }

// Clone returns an independent copy in constant time.
func (x *Index) Clone() *Index { return &Index{x.jobs.Clone(), x.active.Clone(), x.lists.Clone()} }

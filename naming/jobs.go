package naming

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/idtable"
)

// Jobs is every job that has not been deleted.
type Jobs struct {
	byID     idtable.Owners[job]
	byName   *table.Table[string, uint32]
	byParent *table.Table[ancestry, struct{}]
	byRoot   *table.Table[ancestry, struct{}]
}

type ancestry = table.Pair[uint32, uint32] // an ancestor, a job below it

type job struct {
	ID       uint32  `codec:"id"`
	Name     string  `codec:"name,omitempty"`
	Cell     uint32  `codec:"cell"`
	Parent   *uint32 `codec:"parent,omitempty"`
	Root     uint32  `codec:"root"`
	NextVpid uint32  `codec:"next_vpid"`
}

func (j job) Counter() (id, next uint32)  { return j.ID, j.NextVpid }
func (j job) WithCounter(next uint32) job { j.NextVpid = next; return j }

func (j job) reply() api.Job {
	return api.Job{Job: j.ID, Name: j.Name, Cell: j.Cell, Parent: copyOf(j.Parent), Root: j.Root, NextVpid: j.NextVpid}
}

// NewJobs returns a set with no jobs.
func NewJobs() *Jobs {
	return &Jobs{
		byID:     idtable.NewOwners(idtable.Jobs, idtable.Vpids, func(_ uint32, j job) int { return rowCost + len(j.Name) }),
		byName:   table.New(cmp.Compare, table.Flat[string, uint32](rowCost)),
		byParent: table.New(table.ComparePairs, table.Flat[ancestry, struct{}](rowCost/4)),
		byRoot:   table.New(table.ComparePairs, table.Flat[ancestry, struct{}](rowCost/4)),
	}
}

// Create makes a new job with op's Name, Cell and Parent, and ignores its other
// fields. If another job has the name, the name moves. A cell other than 0 must be in cells.
func (js *Jobs) Create(op api.CreateJob, cells *Cells, limit uint32) (api.Job, error) {
	j := job{Name: valueOf(op.Name), Cell: valueOf(op.Cell), Parent: copyOf(op.Parent), Root: js.Next()}
	if j.Cell != 0 { // cell 0 serves those who have no use for cells
		if _, err := cells.find(j.Cell); err != nil {
			return api.Job{}, err
		}
	}
	if j.Parent != nil {
		parent, err := js.find(*j.Parent)
		if err != nil {
			return api.Job{}, err
		}
		j.Root = parent.Root
	}
	var err error
	if j.ID, err = js.byID.Take(limit); err != nil {
		return api.Job{}, err
	}
	if id, taken := js.byName.Get(j.Name); taken {
		old, _ := js.byID.Get(id)
		old.Name = ""
		js.byID.Put(id, old)
	}
	js.insert(j)
	return j.reply(), nil
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// copyOf keeps a caller from changing a row through a pointer that they share.
func copyOf(id *uint32) *uint32 {
	if id == nil {
		return nil
	}
	return new(*id)
}

func (js *Jobs) insert(j job) {
	js.byID.Put(j.ID, j)
	if j.Name != "" {
		js.byName.Put(j.Name, j.ID)
	}
	if j.Parent != nil {
		js.byParent.Put(table.PairOf(*j.Parent, j.ID), struct{}{})
		js.byRoot.Put(table.PairOf(j.Root, j.ID), struct{}{})
	}
}

// Delete removes a job that has no children, and frees its name.
func (js *Jobs) Delete(id uint32) error {
	j, err := js.find(id)
	if err != nil {
		return err
	}
	if child, ok := js.firstChild(id); ok {
		return api.Conflict.Errorf("job %d has the child job %d; delete its children first", id, child)
	}
	js.byID.Delete(id)
	js.byName.Delete(j.Name)
	if j.Parent != nil {
		js.byParent.Delete(table.PairOf(*j.Parent, id))
		js.byRoot.Delete(table.PairOf(j.Root, id))
	}
	return nil
}

func (js *Jobs) find(id uint32) (job, error) {
	j, ok := js.byID.Get(id)
	switch {
	case ok:
		return j, nil
	case id < js.Next():
		return j, api.NotFound.Errorf("job %d no longer exists; create a new one", id)
	}
	return j, api.NotFound.Errorf("there is no job %d; create it first", id)
}

// Get returns a job.
func (js *Jobs) Get(id uint32) (api.Job, error) {
	j, err := js.find(id)
	return j.reply(), err
}

// Named returns the job that has a name.
func (js *Jobs) Named(name string) (api.Job, bool) {
	id, ok := js.byName.Get(name)
	if !ok {
		return api.Job{}, false
	}
	j, _ := js.byID.Get(id)
	return j.reply(), true
}

// List yields the jobs in order, starting at from.
func (js *Jobs) List(from uint32) iter.Seq[api.Job] {
	return table.Map(js.byID.From(from), job.reply)
}

// Next returns the ID that the next new job gets.
func (js *Jobs) Next() uint32 { return js.byID.Next }

// SkipTo gives up the IDs below next. With it, several sets can share one range of IDs.
func (js *Jobs) SkipTo(next uint32) { js.byID.Next = max(js.byID.Next, next) }

// CreateFrom calls [Jobs.SkipTo] and then create, which must make one job with [Jobs.Create]
// or [Jobs.NewProcess]. If create fails, the skip is undone.
func (js *Jobs) CreateFrom(next uint32, create func() error) error {
	before := js.byID.Next
	js.SkipTo(next)
	err := create()
	if err != nil {
		js.byID.Next = before
	}
	return err
}

// Skip gives up the next n jobs, and the next n vpids of each job.
func (js *Jobs) Skip(n uint64) { js.byID.Skip(n) }

// Bytes estimates the memory of the jobs.
func (js *Jobs) Bytes() int64 {
	return js.byID.Bytes() + js.byName.Bytes() + js.byParent.Bytes() + js.byRoot.Bytes()
}

// Clone returns an independent copy in constant time.
func (js *Jobs) Clone() *Jobs {
	return &Jobs{js.byID.Clone(), js.byName.Clone(), js.byParent.Clone(), js.byRoot.Clone()}
}

// Save writes the jobs.
func (js *Jobs) Save(put func(section string, row any)) { js.byID.Save(put) }

// Load fills an empty set with what Save wrote.
func (js *Jobs) Load(next func(section string, row any) bool) error {
	return js.byID.Load(next, func(j job) error {
		if j.Parent != nil && *j.Parent >= j.ID {
			return fmt.Errorf("job %d is older than its parent", j.ID)
		}
		js.insert(j)
		return nil
	})
}

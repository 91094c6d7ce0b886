package idtable

import (
	"cmp"
	"slices"

	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/record"
)

// An Owner is a row that hands out IDs of its own: a cell its nodes, and a job its vpids.
type Owner[T any] interface {
	// Counter returns the row's ID, and the next ID that it hands out.
	Counter() (id, next uint32)
	WithCounter(next uint32) T
}

// Owners is a table of owners by ID, with the counter of those IDs.
type Owners[T Owner[T]] struct {
	*table.Table[uint32, T]
	Next         uint32
	space, owned Space
}

// NewOwners returns an empty table. weigh estimates the memory of one row.
func NewOwners[T Owner[T]](space, owned Space, weigh func(uint32, T) int) Owners[T] {
	return Owners[T]{Table: table.New(cmp.Compare, weigh), space: space, owned: owned}
}

// Take hands out the ID of a new owner.
func (o *Owners[T]) Take(limit uint32) (uint32, error) { return o.space.Take(&o.Next, 1, limit) }

// TakeOwned hands out count of an owner's IDs and returns the first, or changes nothing.
func (o *Owners[T]) TakeOwned(owner T, count, limit uint32) (uint32, error) {
	id, next := owner.Counter()
	first, err := o.owned.Take(&next, count, limit)
	o.Put(id, owner.WithCounter(next))
	return first, err
}

// MaxCounter returns the highest counter of any owner.
func (o *Owners[T]) MaxCounter() (highest uint32) {
	for owner := range o.Values() {
		_, next := owner.Counter()
		highest = max(highest, next)
	}
	return highest
}

// Skip moves the table's counter, and each owner's, forward by n.
func (o *Owners[T]) Skip(n uint64) {
	o.Next = o.space.Skip(o.Next, n)
	for _, owner := range slices.Collect(o.Values()) {
		id, next := owner.Counter()
		o.Put(id, owner.WithCounter(o.owned.Skip(next, n)))
	}
}

// Clone returns an independent copy in constant time.
func (o *Owners[T]) Clone() Owners[T] { return Owners[T]{o.Table.Clone(), o.Next, o.space, o.owned} }

// Save writes the counter and the owners.
func (o *Owners[T]) Save(put record.Put) {
	put(o.space.Noun+".next", o.Next)
	record.Write(put, o.space.Noun+"s", o.Values())
}

// Load reads what Save wrote, and passes each owner to insert.
func (o *Owners[T]) Load(next record.Next, insert func(T) error) error {
	next(o.space.Noun+".next", &o.Next)
	return record.Read(next, o.space.Noun+"s", func(owner T) error {
		id, _ := owner.Counter()
		return cmp.Or(insert(owner), o.space.CheckIssued(id, o.Next))
	})
}

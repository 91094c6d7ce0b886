// Package dtypes holds the rules of datatype IDs.
//
// IDs count up from 0. Every type has a name, which keeps its ID for good, and
// no caller can choose an ID.
package dtypes

import (
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/idtable"
)

// DefaultLimit is the highest ID that a new cluster may hand out. Open MPI
// sends a type in one byte, and keeps the top two values for itself.
const DefaultLimit = 253

// Types is every datatype that was defined. Reads may run at once, but not beside a change.
type Types struct{ table *idtable.Table }

// New returns a set with no types.
func New() *Types { return &Types{idtable.New(idtable.Types)} }

// Define returns the ID of a name, and whether it is new. If a new one would be
// above limit, the error is [api.Exhausted].
func (t *Types) Define(name string, limit uint32) (id uint32, fresh bool, err error) {
	if name == "" {
		return 0, false, api.BadRequest.Errorf("a type needs a name")
	}
	return t.table.Assign(name, limit)
}

// Lookup returns the ID of a name.
func (t *Types) Lookup(name string) (uint32, bool) { return t.table.Lookup(name) }

// List yields the types in order, starting at from.
func (t *Types) List(from uint32) iter.Seq[api.Type] {
	return idtable.List(t.table, from, func(id uint32, name string) api.Type { return api.Type{Type: id, Name: name} })
}

// Next returns the ID that is handed out next.
func (t *Types) Next() uint32 { return t.table.Next() }

// Skip gives up the next n IDs, which may have been handed out since a Save.
func (t *Types) Skip(n uint64) { t.table.Skip(n) }

// Bytes estimates the memory of the types.
func (t *Types) Bytes() int64 { return t.table.Bytes() }

// Clone returns an independent copy in constant time. The copy indexes its names
// when it first needs to find one.
func (t *Types) Clone() *Types { return &Types{t.table.Clone()} }

// Save passes the types to put as rows to encode, section by section.
func (t *Types) Save(put func(section string, row any)) { t.table.Save(put) }

// Load fills an empty set with what Save wrote. If the next row is of the section,
// next decodes it into the pointer row. Otherwise it returns false.
func (t *Types) Load(next func(section string, row any) bool) error { return t.table.Load(next) }

// Package tags holds the rules of dynamic message tags.
//
// Tags count up from 2000, since lower ones are static. A name keeps its tag
// for good, and a request with no name always gets a new one.
package tags

import (
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/idtable"
)

// DefaultLimit is the highest tag that a new cluster may hand out.
const DefaultLimit = api.HighestTag

// Tags is every tag that was handed out. Reads may run at once, but not beside a change.
type Tags struct{ table *idtable.Table }

// New returns a set with no tags.
func New() *Tags { return &Tags{idtable.New(idtable.Tags)} }

// Assign returns the tag of a name, and whether it is new. The empty name gets a
// new tag every time. If that would be above limit, the error is [api.Exhausted].
func (t *Tags) Assign(name string, limit uint32) (tag uint32, fresh bool, err error) {
	return t.table.Assign(name, limit)
}

// AssignAll returns the tags of all the names, and those names that are new.
// If there are not enough tags left, it assigns none.
func (t *Tags) AssignAll(names []string, limit uint32) (tags []uint32, fresh []string, err error) {
	if err := t.table.CheckLeft(names, limit); err != nil {
		return nil, nil, err
	}
	tags, fresh = make([]uint32, len(names)), make([]string, 0, len(names))
	for i, name := range names {
		tag, isNew, _ := t.Assign(name, limit) // enough are left
		if tags[i] = tag; isNew {
			fresh = append(fresh, name)
		}
	}
	return tags, fresh, nil
}

// Lookup returns the tag of a name.
func (t *Tags) Lookup(name string) (uint32, bool) { return t.table.Lookup(name) }

// List yields the tags in order, starting at from.
func (t *Tags) List(from uint32) iter.Seq[api.Tag] {
	return idtable.List(t.table, from, func(id uint32, name string) api.Tag { return api.Tag{Tag: id, Name: name} })
}

// Next returns the tag that is handed out next.
func (t *Tags) Next() uint32 { return t.table.Next() }

// Skip gives up the next n tags, which may have been handed out since a Save.
func (t *Tags) Skip(n uint64) { t.table.Skip(n) }

// Bytes estimates the memory of the tags.
func (t *Tags) Bytes() int64 { return t.table.Bytes() }

// Clone returns an independent copy in constant time. The copy indexes its names
// when it first needs to find one.
func (t *Tags) Clone() *Tags { return &Tags{t.table.Clone()} }

// Save passes the tags to put as rows to encode, section by section.
func (t *Tags) Save(put func(section string, row any)) { t.table.Save(put) }

// Load fills an empty set with what Save wrote. If the next row is of the section,
// next decodes it into the pointer row. Otherwise it returns false.
func (t *Tags) Load(next func(section string, row any) bool) error { return t.table.Load(next) }

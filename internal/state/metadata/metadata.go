// Package metadata holds the rules of keys and their values, which belong
// to a namespace or to a job. A nil job means the namespace's keys.
//
// Every version comes from one rising counter, so none repeats for a key, not
// even after a delete. A key may have an owner or a lease, and is deleted when that is gone.
package metadata

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/idtable"
	"github.com/nsd/nsd/internal/table/record"
)

// rowCost estimates the memory of a row, apart from its strings.
const rowCost = 128

// A scope is a job's ID, or clusterWide.
type scope int64

const clusterWide scope = -1

func scopeOf(job *uint32) scope {
	if job == nil {
		return clusterWide
	}
	return scope(*job)
}

// A Store is every key.
type Store struct {
	version uint64 // the last one handed out
	entries *table.Table[table.Pair[scope, string], *entry]
	owned   *table.Table[ownership, struct{}]
	leased  *table.Table[leasedKey, struct{}]
}

type entry struct {
	Scope       scope  `codec:"scope"`
	Key         string `codec:"key"`
	Value       []byte `codec:"value,omitempty"`
	Version     uint64 `codec:"version"`
	Owner       string `codec:"owner,omitempty"`
	Incarnation uint64 `codec:"incarnation,omitempty"` // of the owner
	Lease       uint64 `codec:"lease,omitempty"`
}

func (e *entry) reply() api.Meta {
	m := api.Meta{Key: e.Key, Value: e.Value, Version: e.Version, Owner: e.Owner, Lease: e.Lease}
	if m.Value == nil {
		m.Value = []byte{}
	}
	return m
}

// An ownership needs no member ID, as a job gives out each incarnation once.
type ownership struct {
	scope       scope
	incarnation uint64
	key         string
}

func (e *entry) ownership() ownership { return ownership{e.Scope, e.Incarnation, e.Key} }

func compareOwnerships(a, b ownership) int {
	return cmp.Or(cmp.Compare(a.scope, b.scope), cmp.Compare(a.incarnation, b.incarnation), cmp.Compare(a.key, b.key))
}

// New returns a store with no keys.
func New() *Store {
	return &Store{
		entries: table.NewPairs(func(_ table.Pair[scope, string], e *entry) int {
			return rowCost + len(e.Key) + len(e.Value) + len(e.Owner)
		}),
		owned:  table.NewGrouped(compareOwnerships, table.Flat[ownership, struct{}](rowCost/2), func(o ownership) int64 { return int64(o.scope) }),
		leased: table.New(compareLeasedKeys, table.Flat[leasedKey, struct{}](rowCost/2)),
	}
}

// find returns nil for a key that is absent.
func (s *Store) find(in scope, key string) *entry {
	e, _ := s.entries.Get(table.PairOf(in, key))
	return e
}

func (s *Store) insert(e *entry) {
	s.entries.Put(table.PairOf(e.Scope, e.Key), e)
	if e.Incarnation != 0 || e.Lease != 0 {
		s.owned.Put(e.ownership(), struct{}{})
	}
	if e.Lease != 0 {
		s.leased.Put(e.leasedKey(), struct{}{})
	}
}

func (s *Store) remove(e *entry) {
	s.entries.Delete(table.PairOf(e.Scope, e.Key))
	s.unindex(e)
}

func (s *Store) unindex(e *entry) {
	if e.Incarnation != 0 || e.Lease != 0 {
		s.owned.Delete(e.ownership())
		s.leased.Delete(e.leasedKey())
	}
}

// Get returns a key with its value, which the caller must not change.
func (s *Store) Get(job *uint32, key string) (api.Meta, error) {
	e := s.find(scopeOf(job), key)
	if e == nil {
		return api.Meta{}, api.NotFound.Errorf("there is no key %q; put it, or wait for it", key)
	}
	return e.reply(), nil
}

// List yields in order the keys that start with prefix, from the key from on.
func (s *Store) List(job *uint32, prefix, from string) iter.Seq[api.Meta] {
	return func(yield func(api.Meta) bool) {
		for key, e := range table.Under(s.entries, scopeOf(job), max(prefix, from)) {
			if !strings.HasPrefix(key, prefix) || !yield(e.reply()) {
				return
			}
		}
	}
}

// Len returns the number of keys, the jobs' included.
func (s *Store) Len() int { return s.entries.Len() }

// Skip gives up the next n versions.
func (s *Store) Skip(n uint64) { s.version = idtable.SkipToken(s.version, n) }

// NextVersion returns the version that the next write gets.
func (s *Store) NextVersion() uint64 { return s.version + 1 }

// Bytes estimates the memory of the keys.
func (s *Store) Bytes() int64 { return s.entries.Bytes() + s.owned.Bytes() + s.leased.Bytes() }

// BytesOf is a job's part of [Store.Bytes].
func (s *Store) BytesOf(job uint32) int64 {
	return table.BytesUnder(s.entries, scope(job)) + s.owned.GroupBytes(ownership{scope: scope(job)})
}

// Clone returns an independent copy in constant time.
func (s *Store) Clone() *Store {
	return &Store{s.version, s.entries.Clone(), s.owned.Clone(), s.leased.Clone()}
}

// Save writes the keys.
func (s *Store) Save(put record.Put) {
	if s.version > 0 { // a store that was never used takes no bytes
		put("meta.version", s.version)
	}
	record.Write(put, "meta", s.entries.Values())
}

// Load fills an empty store with what Save wrote.
func (s *Store) Load(next record.Next) error {
	next("meta.version", &s.version)
	return record.Read(next, "meta", func(e entry) error {
		switch {
		case e.Version > s.version:
			return fmt.Errorf("the version of %q is ahead of its counter", e.Key)
		case s.find(e.Scope, e.Key) != nil:
			return fmt.Errorf("the key %q is there twice", e.Key)
		}
		s.insert(&e)
		return nil
	})
}

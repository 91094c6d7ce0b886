package metadata

import (
	"strconv"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// Put sets a key, which from then on has op's owner or lease, or neither. So the loss of an
// earlier one never deletes the new value. The owner or lease must be live.
func (s *Store) Put(op api.PutMeta) (api.MetaVersion, error) {
	in := scopeOf(op.Job)
	old := s.find(in, op.Key)
	if err := (condition{op.IfVersion, op.IfExists, op.IfAbsent}).check(op.Key, old); err != nil {
		return api.MetaVersion{}, err
	}
	version := s.replace(old, entry{
		Scope: in, Key: op.Key, Value: op.Value, Owner: op.Owner, Incarnation: op.Incarnation, Lease: op.Lease,
	})
	return api.MetaVersion{Version: version}, nil
}

// Add adds to a key's number. The key keeps its owner or lease.
func (s *Store) Add(op api.AddMeta) (api.Counter, error) {
	e := entry{Scope: scopeOf(op.Job), Key: op.Key, Value: []byte("0")}
	old := s.find(e.Scope, e.Key)
	if old != nil {
		e = *old
	}
	n, err := strconv.ParseInt(string(e.Value), 10, 64)
	if err != nil {
		return api.Counter{}, api.Conflict.Errorf(
			"the key %q holds %.40q, which is not a decimal int64; put a number, or delete it", op.Key, e.Value)
	}
	sum := n + op.Add
	if (sum < n) != (op.Add < 0) {
		return api.Counter{}, api.Conflict.Errorf("the key %q holds %d, and adding %d would overflow an int64", op.Key, n, op.Add)
	}
	e.Value = strconv.AppendInt(nil, sum, 10)
	return api.Counter{Value: sum, Version: s.replace(old, e)}, nil
}

// replace stores e under a new version in place of old, which may be nil.
func (s *Store) replace(old *entry, e entry) (version uint64) {
	if old != nil {
		s.unindex(old)
	}
	s.version++
	e.Version = s.version
	s.insert(&e)
	return e.Version
}

// Delete removes a key, and reports whether it was there.
func (s *Store) Delete(op api.DeleteMeta) (bool, error) {
	old := s.find(scopeOf(op.Job), op.Key)
	if err := (condition{version: op.IfVersion, exists: op.IfExists}).check(op.Key, old); err != nil || old == nil {
		return false, err
	}
	s.remove(old)
	return true, nil
}

// DeletePrefix removes the keys that start with prefix, and returns them.
func (s *Store) DeletePrefix(job *uint32, prefix string) (keys []string) {
	in := scopeOf(job)
	s.entries.DeleteWhile(table.PairOf(in, prefix), func(_ table.Pair[scope, string], e *entry) bool {
		if e.Scope != in || !strings.HasPrefix(e.Key, prefix) {
			return false
		}
		s.unindex(e)
		if len(keys) == cap(keys) { // append's smaller steps would copy each key four times
			keys = append(make([]string, 0, 2*len(keys)+1), keys...)
		}
		keys = append(keys, e.Key)
		return true
	})
	return keys
}

// DeleteOwned removes the keys that an incarnation owns, and returns them.
func (s *Store) DeleteOwned(job uint32, incarnation uint64) (keys []string) {
	in := scope(job)
	s.owned.DeleteWhile(ownership{in, incarnation, ""}, func(o ownership, _ struct{}) bool {
		if o.scope != in || o.incarnation != incarnation {
			return false
		}
		s.entries.Delete(table.PairOf(in, o.key))
		keys = append(keys, o.key)
		return true
	})
	return keys
}

// Drop removes the keys of a job that is deleted.
func (s *Store) Drop(job uint32) {
	in := scope(job)
	s.forgetLeased(in)
	table.DeleteUnder(s.entries, in)
	s.owned.DeleteGroup(ownership{scope: in})
}

// CheckVersion refuses a key that is not at version, where 0 means absent.
func (s *Store) CheckVersion(job *uint32, key string, version uint64) error {
	expected := condition{version: &version}
	if version == 0 {
		expected = condition{absent: true}
	}
	return expected.check(key, s.find(scopeOf(job), key))
}

// A condition is what a write expects of its key.
type condition struct {
	version        *uint64
	exists, absent bool
}

func (c condition) check(key string, e *entry) error {
	switch {
	case e == nil && (c.exists || c.version != nil):
		return api.PreconditionFailed.Errorf("there is no key %q; read it again, or drop the condition", key)
	case e != nil && c.absent:
		return api.PreconditionFailed.Errorf("the key %q exists, at version %d; read it, or drop the condition", key, e.Version)
	case e != nil && c.version != nil && *c.version != e.Version:
		return api.PreconditionFailed.Errorf("the key %q is at version %d, not %d; read it again", key, e.Version, *c.version)
	}
	return nil
}

package metadata

import (
	"cmp"
	"iter"
)

// A leasedKey is a row of the index by which a lease's end finds its keys, which may be in
// any scope. A job's end finds the same keys among the ownerships, under the incarnation 0.
type leasedKey struct {
	lease uint64
	scope scope
	key   string
}

func (e *entry) leasedKey() leasedKey { return leasedKey{e.Lease, e.Scope, e.Key} }

func compareLeasedKeys(a, b leasedKey) int {
	return cmp.Or(cmp.Compare(a.lease, b.lease), cmp.Compare(a.scope, b.scope), cmp.Compare(a.key, b.key))
}

// DeleteLeased removes a lease's keys as the caller ranges, and yields them job by job.
func (s *Store) DeleteLeased(lease uint64) iter.Seq2[*uint32, []string] {
	return func(yield func(*uint32, []string) bool) {
		for {
			in, keys := s.firstLeased(lease)
			for _, key := range keys {
				s.remove(s.find(in, key))
			}
			if len(keys) == 0 || !yield(in.job(), keys) {
				return
			}
		}
	}
}

// firstLeased returns a lease's keys in the first scope that has any.
func (s *Store) firstLeased(lease uint64) (in scope, keys []string) {
	for k := range s.leased.From(leasedKey{lease: lease, scope: clusterWide}) {
		if k.lease != lease || keys != nil && k.scope != in {
			break
		}
		in, keys = k.scope, append(keys, k.key)
	}
	return in, keys
}

// forgetLeased takes a job's keys out of the index by lease.
func (s *Store) forgetLeased(in scope) {
	for o := range s.owned.From(ownership{scope: in}) {
		if o.scope != in || o.incarnation != 0 {
			return
		}
		s.leased.Delete(s.find(in, o.key).leasedKey())
	}
}

func (in scope) job() *uint32 {
	if in == clusterWide {
		return nil
	}
	return new(uint32(in))
}

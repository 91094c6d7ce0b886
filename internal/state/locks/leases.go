package locks

import (
	"cmp"
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// A Lease is one that has not ended. As for a member, renewals stay in the leader's
// memory, and only silence is logged.
type Lease struct {
	ID       uint64 `codec:"id"`
	TTLMs    int64  `codec:"ttl_ms"`
	SilentMs int64  `codec:"silent_ms,omitempty"`
}

// Describe returns the lease as callers see it.
func (l Lease) Describe() api.Lease { return api.Lease{Lease: l.ID, TTLMs: l.TTLMs} }

// Grant begins a lease.
func (t *Table) Grant(ids *Counters, op api.GrantLease) api.Lease {
	ids.LastLease++
	l := Lease{ID: ids.LastLease, TTLMs: *cmp.Or(op.TTLMs, new(int64(api.DefaultTTLMs)))}
	t.leases.Put(l.ID, l)
	return l.Describe()
}

// Lease returns a lease, or refuses one that is not live.
func (t *Table) Lease(id uint64) (Lease, error) {
	l, live := t.leases.Get(id)
	if !live {
		return l, api.Fenced.Errorf("lease %d has ended, or was never given in this namespace; get a new one", id)
	}
	return l, nil
}

// Leases yields the leases by number, starting at from.
func (t *Table) Leases(from uint64) iter.Seq[Lease] {
	return table.Map(t.leases.From(from), func(l Lease) Lease { return l })
}

// SetSilence records for how long a lease has gone without a renewal, and reports
// whether that is its whole ttl.
func (t *Table) SetSilence(id uint64, forMs int64) (timedOut bool, _ error) {
	l, err := t.Lease(id)
	if err != nil {
		return false, err
	}
	l.SilentMs = forMs
	t.leases.Put(id, l)
	return forMs >= l.TTLMs, nil
}

// End ends a lease, and takes it out of every lock and queue.
func (t *Table) End(ids *Counters, id uint64) (left []Departure, _ error) {
	if _, err := t.Lease(id); err != nil {
		return nil, err
	}
	for _, k := range table.AllUnder(t.tickets, id) {
		left = append(left, t.release(ids, k))
	}
	t.leases.Delete(id)
	return left, nil
}

// Package locks holds the rules of leases, and of the locks that they hold or wait for.
//
// A lock exists while it is in use. Its queue is served in order of arrival, by the same
// call that makes room, so nobody waits for a lock that has room.
package locks

import (
	"cmp"
	"iter"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/idtable"
)

// Counters hold the last numbers given. All namespaces share them, so that one's lease or
// fencing token means nothing in another.
type Counters struct {
	LastLease uint64 `codec:"last_lease,omitempty"`
	LastToken uint64 `codec:"last_token,omitempty"`
}

// SkipNumbers gives up the next n of each.
func (c *Counters) SkipNumbers(n uint64) {
	c.LastLease, c.LastToken = idtable.SkipToken(c.LastLease, n), idtable.SkipToken(c.LastToken, n)
}

// A Table is one namespace's leases and locks.
type Table struct {
	leases  *table.Table[uint64, Lease]
	locks   *table.Table[string, lock]
	tickets *table.Table[table.Pair[uint64, string], *ticket] // by lease and lock
	holders *table.Table[table.Pair[string, uint64], *ticket] // by lock and token
	waiters *table.Table[table.Pair[string, uint64], *ticket] // by lock and place
}

// A lock counts its tickets.
type lock struct {
	limit, holding uint32
	waiting        uint64
	arrivals       uint64 // the place of the last to queue
}

// A ticket is a lease's hold on a lock, or its place in the queue.
type ticket struct {
	Lock  string `codec:"lock"`
	Limit uint32 `codec:"limit"`
	Lease uint64 `codec:"lease"`
	Value string `codec:"value,omitempty"`
	Token uint64 `codec:"token,omitempty"` // 0 while it waits

	place uint64 // only its order counts, and a snapshot keeps that
}

func (k *ticket) acquired() api.Acquired {
	return api.Acquired{Held: k.Token != 0, FencingToken: k.Token}
}

func (k *ticket) holder() api.Holder {
	return api.Holder{Lease: k.Lease, FencingToken: k.Token, Value: k.Value}
}

// Estimates of a row's memory, apart from its strings. A ticket costs the same whether it
// holds or waits, so handing a lock on adds nothing.
const (
	leaseCost  = 192 // with the leader's timing of it
	lockCost   = 96
	ticketCost = 192
)

// New returns a table with no leases.
func New() *Table {
	index := table.Flat[table.Pair[string, uint64], *ticket](0)
	return &Table{
		leases: table.New(cmp.Compare, table.Flat[uint64, Lease](leaseCost)),
		locks:  table.New(cmp.Compare, func(name string, _ lock) int { return lockCost + len(name) }),
		tickets: table.New(table.ComparePairs, func(_ table.Pair[uint64, string], k *ticket) int {
			return ticketCost + len(k.Lock) + len(k.Value)
		}),
		holders: table.New(table.ComparePairs, index),
		waiters: table.New(table.ComparePairs, index),
	}
}

// ticket returns nil if the lease neither holds the lock nor waits for it.
func (t *Table) ticket(name string, lease uint64) *ticket {
	k, _ := t.tickets.Get(table.PairOf(lease, name))
	return k
}

func (t *Table) insert(k ticket) {
	l, _ := t.locks.Get(k.Lock)
	if l.limit = k.Limit; k.Token != 0 {
		l.holding++
		t.holders.Put(table.PairOf(k.Lock, k.Token), &k)
	} else {
		l.waiting++
		l.arrivals++
		k.place = l.arrivals
		t.waiters.Put(table.PairOf(k.Lock, k.place), &k)
	}
	t.tickets.Put(table.PairOf(k.Lease, k.Lock), &k)
	t.locks.Put(k.Lock, l)
}

func (t *Table) remove(k *ticket) {
	l, _ := t.locks.Get(k.Lock)
	if k.Token != 0 {
		l.holding--
		t.holders.Delete(table.PairOf(k.Lock, k.Token))
	} else {
		l.waiting--
		t.waiters.Delete(table.PairOf(k.Lock, k.place))
	}
	t.tickets.Delete(table.PairOf(k.Lease, k.Lock))
	if l.holding == 0 && l.waiting == 0 {
		t.locks.Delete(k.Lock)
	} else {
		t.locks.Put(k.Lock, l)
	}
}

// Acquire gives a lease the lock or a place in its queue, and reports whether that is new.
func (t *Table) Acquire(ids *Counters, op api.AcquireLock) (_ api.Acquired, added bool, _ error) {
	if _, err := t.Lease(op.Lease); err != nil {
		return api.Acquired{}, false, err
	}
	k := ticket{Lock: op.Name, Limit: *cmp.Or(op.Limit, new(uint32(1))), Lease: op.Lease, Value: op.Value}
	l, used := t.locks.Get(op.Name)
	if used && l.limit != k.Limit {
		return api.Acquired{}, false, api.Conflict.Errorf(
			"the lock %q is in use with a limit of %d, not %d; ask for the same, or use another name", op.Name, l.limit, k.Limit)
	}
	switch own := t.ticket(op.Name, op.Lease); {
	case own != nil:
		return own.acquired(), false, nil
	case l.holding < k.Limit:
		ids.LastToken++
		k.Token = ids.LastToken
	case op.Try:
		return api.Acquired{}, false, nil
	}
	t.insert(k)
	return k.acquired(), true, nil
}

// WouldAdd reports whether [Table.Acquire] may add a row.
func (t *Table) WouldAdd(op api.AcquireLock) bool { return t.ticket(op.Name, op.Lease) == nil }

// A Departure says that a lease has left a lock or its queue.
type Departure struct {
	Lock  string
	Lease uint64
	Heir  uint64 // the lease that holds the lock in its place, or 0
}

// Release takes a lease out of a lock or its queue. It returns nil if it was in neither.
func (t *Table) Release(ids *Counters, op api.ReleaseLock) (*Departure, error) {
	_, err := t.Lease(op.Lease)
	k := t.ticket(op.Name, op.Lease)
	if k == nil {
		return nil, err
	}
	return new(t.release(ids, k)), nil
}

func (t *Table) release(ids *Counters, k *ticket) Departure {
	t.remove(k)
	left := Departure{Lock: k.Lock, Lease: k.Lease}
	if next := t.firstWaiter(k.Lock); k.Token != 0 && next != nil {
		t.remove(next)
		heir := *next
		ids.LastToken++
		heir.Token, left.Heir = ids.LastToken, heir.Lease
		t.insert(heir)
	}
	return left
}

func (t *Table) firstWaiter(name string) *ticket {
	for _, k := range table.Under(t.waiters, name, 0) {
		return k
	}
	return nil
}

// Get returns a lock. One that is not in use has no holders, and the default limit.
func (t *Table) Get(name string) api.Lock {
	lock := t.summary(name)
	for _, k := range table.Under(t.holders, name, 0) {
		lock.Holders = append(lock.Holders, k.holder())
	}
	return lock
}

func (t *Table) summary(name string) api.Lock {
	l, _ := t.locks.Get(name)
	return api.Lock{Name: name, Limit: max(l.limit, 1), Holders: []api.Holder{}, Waiting: l.waiting}
}

// GetFor is [Table.Get] with no holder but the lease, and reports whether that is in the queue.
func (t *Table) GetFor(name string, lease uint64) (_ api.Lock, queued bool, _ error) {
	_, err := t.Lease(lease)
	lock, k := t.summary(name), t.ticket(name, lease)
	if k != nil && k.Token != 0 {
		lock.Holders = append(lock.Holders, k.holder())
	}
	return lock, k != nil && k.Token == 0, err
}

// List yields in order the locks in use that start with prefix, from the name from on.
func (t *Table) List(prefix, from string) iter.Seq[api.Lock] {
	return func(yield func(api.Lock) bool) {
		for name := range t.locks.From(max(prefix, from)) {
			if !strings.HasPrefix(name, prefix) || !yield(t.Get(name)) {
				return
			}
		}
	}
}

// CheckHeld refuses a fencing token that is not that of a current holder of the lock.
func (t *Table) CheckHeld(name string, token uint64) error {
	if _, held := t.holders.Get(table.PairOf(name, token)); !held {
		return api.Fenced.Errorf("the lock %q is not held under the fencing token %d; stop, or acquire it again", name, token)
	}
	return nil
}

package locks

import (
	"fmt"

	"github.com/nsd/nsd/internal/table/record"
)

// Bytes estimates the memory of the leases and locks.
func (t *Table) Bytes() int64 { return t.leases.Bytes() + t.locks.Bytes() + t.tickets.Bytes() }

// Clone returns an independent copy in constant time.
func (t *Table) Clone() *Table {
	return &Table{t.leases.Clone(), t.locks.Clone(), t.tickets.Clone(), t.holders.Clone(), t.waiters.Clone()}
}

// Save writes the leases, the holders, and each queue in its order.
func (t *Table) Save(put record.Put) {
	record.Write(put, "leases", t.leases.Values())
	record.Write(put, "locks", t.holders.Values())
	record.Write(put, "locks", t.waiters.Values())
}

// Load fills an empty table with what Save wrote.
func (t *Table) Load(next record.Next) error {
	record.ReadAll(next, "leases", func(l Lease) { t.leases.Put(l.ID, l) })
	return record.Read(next, "locks", func(k ticket) error {
		l, _ := t.locks.Get(k.Lock)
		switch _, live := t.leases.Get(k.Lease); {
		case !live || t.ticket(k.Lock, k.Lease) != nil:
			return fmt.Errorf("lease %d is missing, or in the lock %q twice", k.Lease, k.Lock)
		case (k.Token != 0) != (l.holding < k.Limit):
			return fmt.Errorf("the lock %q has too many holders, or room and a queue", k.Lock)
		}
		t.insert(k)
		return nil
	})
}

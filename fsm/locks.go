package fsm

import (
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/locks"
	"github.com/nsd/nsd/internal/state/notify"
)

func (t *tx) grantLease(op api.GrantLease) (api.Lease, error) {
	t.note(true)
	return t.Locks.Grant(&t.Counters, op), nil
}

func (t *tx) renewLease(op state.RenewLease) (api.Empty, error) {
	_, err := t.Locks.SetSilence(op.Lease, 0)
	return api.Empty{}, err
}

func (t *tx) revokeLease(op api.RevokeLease) (api.Empty, error) {
	return api.Empty{}, t.endLease(op.Lease)
}

func (t *tx) endLease(lease uint64) error {
	departures, err := t.Locks.End(&t.Counters, lease)
	if err != nil {
		return err
	}
	t.note(true)
	for _, d := range departures {
		t.departed(d)
	}
	for job, keys := range t.Meta.DeleteLeased(lease) {
		t.keysWent(job, keys)
	}
	return nil
}

// skipLeases ends them all, since their holders may have been succeeded in what was lost.
func (t *tx) skipLeases() {
	for _, lease := range slices.Collect(t.Locks.Leases(0)) {
		_ = t.endLease(lease.ID) // it is live
	}
}

func (t *tx) acquireLock(op api.AcquireLock) (api.Acquired, error) {
	reply, added, err := t.Locks.Acquire(&t.Counters, op)
	t.note(added)
	t.note(added && reply.Held, notify.Lock(op.Name))
	return reply, err
}

func ticketIsNew(t *tx, op api.AcquireLock) bool { return t.Locks.WouldAdd(op) }

func (t *tx) releaseLock(op api.ReleaseLock) (api.Deleted, error) {
	departure, err := t.Locks.Release(&t.Counters, op)
	if departure == nil {
		return api.Deleted{}, err
	}
	t.departed(*departure)
	return api.Deleted{Deleted: 1}, nil
}

func (t *tx) departed(d locks.Departure) {
	t.note(true, notify.Turn(d.Lock, d.Lease))
	t.note(d.Heir != 0, notify.Turn(d.Lock, d.Heir), notify.Lock(d.Lock))
}

func givesLease(op api.PutMeta) bool { return op.Lease != 0 }

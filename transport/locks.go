package transport

import (
	"cmp"
	"iter"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/notify"
)

// lockRoutes lets what frees a lock use the reserve, since that ends another's wait.
func lockRoutes() []route {
	return []route{
		write[api.GrantLease]("POST /v1/leases"),
		answer("POST /v1/leases/{lease}/renew", renewLease).keepsAlive(),
		write[api.RevokeLease]("DELETE /v1/leases/{lease}").keepsAlive(),
		list("GET /v1/leases", listLeases, func(l api.Lease) uint64 { return l.Lease }),

		batched[api.AcquireLock](writeAndWait("POST /v1/locks/{name...}", acquireLock)),
		write[api.ReleaseLock]("DELETE /v1/locks/{name...}").keepsAlive(),
		answer("GET /v1/locks/{name...}", getLock),
		list("GET /v1/locks", listLocks, func(l api.Lock) string { return l.Name }),
	}
}

func checkHasLocks(s *state.Namespace) error {
	if s.Format() < 3 {
		return state.NeedsUpgrade("a lease or a lock")
	}
	return nil
}

type leaseRef api.RevokeLease

func renewLease(c *call, p leaseRef) (api.Lease, error) {
	if err := api.RevokeLease(p).Validate(); err != nil {
		return api.Lease{}, err
	}
	return c.backend.Renew(c.r.Context(), c.namespace, p.Lease)
}

func listLeases(s *state.Namespace, _ none, from uint64) (iter.Seq[api.Lease], error) {
	return func(yield func(api.Lease) bool) {
		for lease := range s.Locks.Leases(from) {
			if !yield(lease.Describe()) {
				return
			}
		}
	}, checkHasLocks(s)
}

func acquireLock(c *call, op api.AcquireLock, wait time.Duration) (api.Acquired, error) {
	acquired, replayed, err := commit[api.Acquired](c, op, wait)
	if err != nil || !replayed && (wait == 0 || acquired.Held || op.Try) {
		return acquired, err
	}
	lock, err := c.awaitTurn(op.Name, op.Lease, patience{Wait: wait})
	if len(lock.Holders) == 0 {
		return api.Acquired{}, err
	}
	return api.Acquired{Held: true, FencingToken: lock.Holders[0].FencingToken}, err
}

// queuesBehindOthers reports whether op joins a lock's queue in which others wait. Its turn is
// then two releases away, and an entry of its own would only hold up the first of them.
func (c *call) queuesBehindOthers(op api.Op) (behind bool) {
	if acquire, ok := op.(api.AcquireLock); ok && !acquire.Try {
		_ = c.read(func(s *state.Namespace) { // the write meets any error again
			lock, _, _ := s.Locks.GetFor(acquire.Name, acquire.Lease)
			behind = lock.Waiting > 0
		})
	}
	return behind
}

// awaitTurn waits for as long as a lease is in the queue. Nobody else's turn wakes it.
func (c *call) awaitTurn(name string, lease uint64, p patience) (lock api.Lock, ended error) {
	err := c.await(p, func(s *state.Namespace) bool {
		var queued bool
		lock, queued, ended = s.Locks.GetFor(name, lease)
		ended = cmp.Or(checkHasLocks(s), ended)
		return !queued
	}, notify.Turn(name, lease))
	return lock, cmp.Or(err, ended)
}

type lockQuery struct {
	Name     string  `json:"name"  in:"path"`
	After    uint64  `json:"after" in:"query"`
	Lease    *uint64 `json:"lease" in:"query"`
	Patience patience
}

func getLock(c *call, q lockQuery) (lock api.Lock, refusal error) {
	switch err := q.Patience.check(); {
	case err != nil:
		return lock, err
	case q.Lease != nil && q.After != 0:
		return lock, api.BadRequest.Errorf(`give "after" or "lease", not both`)
	case q.Lease != nil:
		return c.awaitTurn(q.Name, *q.Lease, q.Patience)
	}
	err := c.await(q.Patience, func(s *state.Namespace) bool {
		lock, refusal = s.Locks.Get(q.Name), checkHasLocks(s)
		return refusal != nil || len(lock.Holders) > 0 && lock.Holders[len(lock.Holders)-1].FencingToken > q.After
	}, notify.Lock(q.Name))
	return lock, cmp.Or(err, refusal)
}

type lockFilter struct {
	Prefix string `json:"prefix" in:"query"`
}

// mayBeSlow is true since each lock of a page has up to [api.MaxLockLimit] holders.
func (lockFilter) mayBeSlow() bool { return true }

func listLocks(s *state.Namespace, f lockFilter, from string) (iter.Seq[api.Lock], error) {
	return s.Locks.List(f.Prefix, from), checkHasLocks(s)
}

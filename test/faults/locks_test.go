package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// As with keys, a lock takes only so many writes.
const locksAtOnce, writesPerLock = 2, 30

// locks is the workload of leases, locks, semaphores and guarded batches. Each lock guards a
// counter. A lease joins one lock, once: a write that changes nothing spends no idempotency
// key, so a delayed copy of a repeat could act later.
type locks struct {
	job     uint32 // whose keys are the counters
	current [locksAtOnce]atomic.Pointer[busyLock]
	all     journal[*busyLock]
	made    atomic.Uint32
	calls   history[string, lockState, lockStep]

	waits, handOvers, shared, timeouts, guarded, fences coverageCounter
}

type busyLock struct {
	name   string
	limit  int
	writes atomic.Int64
	users  [usersPerLock]lockUser
}

// A lockUser is one lease. One caller at a time speaks for it, but any may use its token.
type lockUser struct {
	sync.Mutex
	ttl, safeUntil time.Duration // before which it must not time out
	in, left       bool
	lease, token   atomic.Uint64
	queued         atomic.Bool
}

func newLocks(c *caller) *locks {
	w := &locks{job: createJob(c, api.CreateJob{})}
	for i := range w.current {
		w.current[i].Store(w.fresh())
	}
	return w
}

func (w *locks) fresh() *busyLock {
	n := w.made.Add(1)
	l := &busyLock{name: fmt.Sprint("l", n), limit: 1 + int(n%2)}
	w.all.add(l)
	return l
}

func (w *locks) note(l *busyLock, o outcome, s lockStep) {
	if s.limit = l.limit; o != failed {
		w.calls.add(l.name, s)
	}
}

// noteEnd records an answer that says that the user's lease has ended.
func (w *locks) noteEnd(l *busyLock, user int, when span, err error) {
	if errors.Is(err, api.Fenced) {
		w.note(l, answered, lockStep{span: when, verb: "ended", user: user})
		if !l.users[user].left {
			w.timeouts.Add(1)
		}
		l.users[user].left = true
	}
}

func (w *locks) write(c *caller) {
	slot, i := &w.current[c.rand.IntN(locksAtOnce)], c.rand.IntN(usersPerLock)
	l := slot.Load()
	u := &l.users[i]
	if l.writes.Add(1) > writesPerLock {
		slot.CompareAndSwap(l, w.fresh())
		return
	}
	if u.token.Load() != 0 && c.rand.IntN(2) == 0 {
		w.add(c, l, i)
		return
	}
	if !u.TryLock() {
		return
	}
	defer u.Unlock()
	switch n := c.rand.IntN(6); {
	case u.lease.Load() == 0:
		if w.grant(c, u); u.lease.Load() != 0 {
			w.acquire(c, l, i, n == 0)
		}
	case n == 0 && u.in && !u.left:
		w.release(c, l, i)
	case n == 1 && !u.left:
		w.revoke(c, l, i)
	default:
		w.renew(c, l, i)
	}
}

func (*locks) grant(c *caller, u *lockUser) {
	u.ttl = pick(c.rand, api.MinTTLMs*time.Millisecond, 3*time.Second)
	req := request{name: "grant lease", method: http.MethodPost, path: "/v1/leases"}
	r := call[api.Lease](c, req.with(`{"ttl_ms":%d}`, u.ttl.Milliseconds()), nil)
	u.safeUntil = r.begin + u.ttl
	u.lease.Store(r.reply.Lease)
}

func (u *lockUser) request(name, method, format string, args ...any) request {
	return request{name: name, method: method, path: fmt.Sprintf(format, args...), refusals: []api.Code{api.Fenced}}
}

func (w *locks) acquire(c *caller, l *busyLock, i int, try bool) {
	u := &l.users[i]
	req := u.request("acquire", http.MethodPost, "/v1/locks/%s?wait=%s", l.name, pick(c.rand, "0s", "30ms"))
	r := call[api.Acquired](c, req.with(`{"lease":%d,"limit":%d,"try":%t}`, u.lease.Load(), l.limit, try), nil)
	// The reply may be from later than the joining, after a wait or a retry.
	join := lockStep{span: r.span, verb: "join", user: i, try: try}
	w.note(l, r.outcome, join)
	switch w.noteEnd(l, i, r.span, r.err); {
	case r.err != nil:
	case try && !r.reply.Held:
		join.end = never // a delayed copy may find room
		w.note(l, unknown, join)
	default:
		w.note(l, answered, lockStep{span: r.span, verb: "told", user: i, token: r.reply.FencingToken})
		if u.in = true; r.reply.Held {
			u.token.Store(r.reply.FencingToken)
		} else {
			u.queued.Store(true)
			w.waits.Add(1)
		}
	}
}

func (w *locks) release(c *caller, l *busyLock, i int) {
	u := &l.users[i]
	r := call[api.Deleted](c, u.request("release", http.MethodDelete, "/v1/locks/%s?lease=%d", l.name, u.lease.Load()), nil)
	w.note(l, r.outcome, lockStep{span: r.span, verb: "leave", user: i})
	w.noteEnd(l, i, r.span, r.err)
	u.in = r.outcome == failed
}

func (w *locks) revoke(c *caller, l *busyLock, i int) {
	u := &l.users[i]
	r := call(c, u.request("revoke lease", http.MethodDelete, "/v1/leases/%d", u.lease.Load()),
		func(ctx context.Context, cl *client.Client) (api.Empty, error) {
			return api.Empty{}, cl.RevokeLease(ctx, u.lease.Load())
		})
	if w.noteEnd(l, i, r.span, r.err); !errors.Is(r.err, api.Fenced) {
		w.note(l, r.outcome, lockStep{span: r.span, verb: "end", user: i})
		u.left = r.outcome != failed
	}
}

func (w *locks) renew(c *caller, l *busyLock, i int) {
	u := &l.users[i]
	r := call[api.Lease](c, u.request("renew", http.MethodPost, "/v1/leases/%d/renew", u.lease.Load()), nil)
	if w.noteEnd(l, i, r.span, r.err); r.err == nil {
		w.note(l, answered, lockStep{span: r.span, verb: "live", user: i})
		u.safeUntil = c.sent + u.ttl
	}
}

// add adds 1 to the lock's counter, under a token that may be stale.
func (w *locks) add(c *caller, l *busyLock, i int) {
	held := api.Condition{Lock: l.name, FencingToken: l.users[i].token.Load()}
	req := l.users[i].request("guarded batch", http.MethodPost, "/v1/batch").with(
		`{"if":[{"lock":%q,"fencing_token":%d}],"ops":[{"op":"add_meta","job":%d,"key":%[1]q,"add":1}]}`, l.name, held.FencingToken, w.job)
	type reply struct {
		Results [1]api.Counter `json:"results"`
	}
	r := call(c, req, func(ctx context.Context, cl *client.Client) (r reply, err error) {
		r.Results[0], err = cl.JobMeta(w.job).If(held).Add(ctx, l.name, 1)
		return r, err
	})
	w.note(l, r.outcome, lockStep{span: r.span, verb: "add", user: i, sum: r.reply.Results[0].Value})
	if r.err == nil {
		w.guarded.Add(1)
	} else if r.outcome == answered {
		w.fences.Add(1)
	}
}

func (w *locks) read(c *caller) {
	l := w.current[c.rand.IntN(locksAtOnce)].Load()
	r := call(c, request{name: "get lock", method: http.MethodGet, path: "/v1/locks/" + l.name},
		func(ctx context.Context, cl *client.Client) (api.Lock, error) { return cl.GetLock(ctx, l.name) })
	w.note(l, r.outcome, l.seen(r.span, r.reply))
	for _, h := range r.reply.Holders {
		if i := l.userOf(h.Lease); i >= 0 && l.users[i].token.CompareAndSwap(0, h.FencingToken) && l.users[i].queued.Load() {
			w.handOvers.Add(1)
		}
	}
	if len(r.reply.Holders) > 1 {
		w.shared.Add(1)
	}
}

// userOf returns -1 for a lease that is not the lock's.
func (l *busyLock) userOf(lease uint64) int {
	for i := range l.users {
		if l.users[i].lease.Load() == lease {
			return i
		}
	}
	return -1
}

func (l *busyLock) seen(when span, lock api.Lock) lockStep {
	s := lockStep{span: when, verb: "get", waiting: int(lock.Waiting)}
	for _, h := range lock.Holders {
		s.holders = append(s.holders, seenHolder{l.userOf(h.Lease), h.FencingToken})
	}
	return s
}

func (w *locks) checkCoverage() error {
	return cmp.Or(w.waits.need("a lease queue"), w.handOvers.need("a lock handed on"), w.shared.need("a semaphore with two holders"),
		w.timeouts.need("a lease time out"), w.guarded.need("a guarded write"), w.fences.need("a fenced write"))
}

// check lets each lease time out at any time after it may, or never, and reads each counter once more.
func (w *locks) check(c *caller) error {
	final := span{begin: c.load.now()}
	counters, err := listAll[api.Meta](c, fmt.Sprint("/v1/jobs/", w.job, "/meta"))
	if err != nil {
		return err
	}
	final.end = c.load.now()
	sums := map[string]int64{}
	for _, m := range counters {
		sums[m.Key] = got(final, m).value
	}
	given := map[uint64]bool{}
	for _, l := range w.all.entries {
		w.note(l, answered, lockStep{span: final, verb: "sum", sum: sums[l.name]})
		for i := range l.users {
			switch lease := l.users[i].lease.Load(); {
			case given[lease]:
				return fmt.Errorf("lease %d was given twice", lease)
			case lease != 0:
				given[lease] = true
				w.note(l, unknown, lockStep{span: span{-1, l.users[i].safeUntil, never}, verb: "end", user: i})
			}
		}
	}
	return w.calls.check("locks")
}

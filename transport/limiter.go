package transport

import (
	"sync"
	"sync/atomic"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

// What all clients together may hold of one server, before its reserve.
const (
	maxBodyBytesHeld = 256 << 20
	maxWaiters       = 200_000
	maxScans         = 8
	maxAudits        = 4 // apart, so that slow readers cannot keep the operator from a backup

	// freeBodyBytes of each request are not counted. They cost no more than its
	// connection does, and large bodies then cannot crowd out small ones.
	freeBodyBytes = 4 << 10
)

const (
	// A fair share is at most shareFactor times what is still free, so however many
	// take all that they can, they leave some for the next.
	shareFactor = 3
	// A limiter's reserve is its limit divided by reserveDivisor, on top of that limit.
	reserveDivisor = 16
)

// A limiter bounds something that requests hold. It refuses and never queues.
type limiter struct {
	limit      func() int64
	of         string
	adminsOnly bool // so it has no shares and no reserve
	ofFiles    bool // the limit follows from that on open files

	used atomic.Int64 // of both ledgers

	mu              sync.Mutex
	common, reserve ledger
}

func fixed(limit int64) func() int64 { return func() int64 { return limit } }

// A holder is whose share a request counts against.
type holder struct {
	audience  audience // that of a route outside namespaces, or else readers
	namespace string
	admin     bool // an admin's work in a namespace stands apart from the team's
}

// A ledger knows how much each holder has.
type ledger struct {
	used int64
	held map[holder]int64
}

// take reports whether h may have n more. With fair, that must be within its share,
// unless it holds nothing yet.
func (p *ledger) take(h holder, n, limit int64, fair bool) bool {
	held, free := p.held[h], limit-p.used-n
	if free < 0 || fair && held > 0 && held+n > shareFactor*free {
		return false
	}
	if p.held == nil {
		p.held = map[holder]int64{}
	}
	p.used, p.held[h] = p.used+n, held+n
	return true
}

// release takes back as much of n as h holds, and returns the rest.
func (p *ledger) release(h holder, n int64) (rest int64) {
	held := p.held[h]
	if held > n {
		p.used, p.held[h] = p.used-n, held-n
		return 0
	}
	p.used -= held
	delete(p.held, h)
	return n - held
}

func (q *limiter) takeFrom(p *ledger, h holder, n, limit int64, fair bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	ok := p.take(h, n, limit, fair)
	if ok {
		q.used.Add(n)
	}
	return ok
}

func (q *limiter) release(h holder, n int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.common.release(h, q.reserve.release(h, n)) // the reserve first, to keep it free
	q.used.Add(-n)
}

// take counts n against the request's share of q or, past that, against the reserve.
// The reserve has shares too, or one team's heartbeats could use it up.
func (c *call) take(q *limiter, n int64) error {
	h, limit := c.holder(), q.limit()
	if q.takeFrom(&q.common, h, n, limit, true) { // so only a busy server looks at the state
		return nil
	}
	shared := !q.adminsOnly && c.hasSeveralNamespaces()
	if !shared && q.takeFrom(&q.common, h, n, limit, false) ||
		!q.adminsOnly && c.mayUseReserve() && q.takeFrom(&q.reserve, h, n, max(limit/reserveDivisor, 1), true) {
		return nil
	}
	cause := ""
	if q.ofFiles {
		cause = c.noteFewFiles()
	}
	if shared {
		return api.Overloaded.Errorf("the namespace has its share of this server's %d %s%s; retry shortly, or ask another", limit, q.of, cause)
	}
	return api.Overloaded.Errorf("this server is at its limit of %d %s%s; retry shortly, or ask another", limit, q.of, cause)
}

func (c *call) release(q *limiter, n int64) { q.release(c.holder(), n) }

func (c *call) holder() holder {
	if needs := c.route.needs; needs != readers && needs != writers {
		return holder{audience: needs}
	}
	return holder{audience: readers, namespace: c.namespace, admin: c.token.access == api.AdminAccess}
}

// mayUseReserve goes by the route alone where there is no token, as all are admins there.
func (c *call) mayUseReserve() bool {
	return c.route.heartbeat || c.route.needs == admins || !c.guard.open && c.token.access == api.AdminAccess
}

func (s *Server) hasSeveralNamespaces() bool {
	count := 0
	s.store.Read(func(s *state.State) {
		for range s.Namespaces("") {
			if count++; count > 1 {
				return
			}
		}
	})
	return count > 1
}

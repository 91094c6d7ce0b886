package transport

import (
	"sync"
	"time"
)

const (
	// slowRequest is how long a request may take, apart from its wait, before it is logged.
	slowRequest    = time.Second
	slowRequestGap = 10 * time.Second // between two lines
)

// slowRequests bounds the rate at which slow requests are logged.
type slowRequests struct {
	mu       sync.Mutex
	logged   time.Time
	unlogged int // since then
}

// admit reports whether to log one now, and how many were passed over before it.
func (s *slowRequests) admit(now time.Time) (unlogged int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.logged) < slowRequestGap {
		s.unlogged++
		return 0, false
	}
	unlogged, s.logged, s.unlogged = s.unlogged, now, 0
	return unlogged, true
}

// noteIfSlow passes over a stranger's request, which could hide the others.
func (c *call) noteIfSlow(took time.Duration) {
	if took -= c.slept; took < slowRequest || !c.admitted {
		return
	}
	if unlogged, ok := c.slow.admit(time.Now()); ok {
		c.log.Warn("a request was slow", "route", c.route.pattern, "path", clip(c.r.URL.Path), "took", took.Round(time.Millisecond),
			"namespace", c.namespaceName(), "token", c.tokenName(), "from", c.r.RemoteAddr, "refused", c.refusals, "unlogged", unlogged)
	}
}

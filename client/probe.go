package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/nsd/nsd/internal/retry"
)

// A server is probed when it has given no sign of life for a while although a request
// is open, and is suspected when the probe takes longer than probeLimit.
const (
	// firstProbe is that while for a request that is answered at once as a rule. With
	// the limit and the grace, the client moves on about when a new leader is elected.
	firstProbe = 75 * time.Millisecond
	waitProbe  = 250 * time.Millisecond
	// The while doubles up to slowProbe: thousands of members
	// each have a wait open, and frequent probes from all would swamp the leader.
	slowProbe  = time.Second
	probeLimit = 160 * time.Millisecond
	probeGrace = 30 * time.Millisecond
	// probeTimeout ends a probe that nobody answers, to try a new connection.
	probeTimeout = 2 * time.Second
)

var errHung = errors.New("it does not respond")

// openAttempts holds the attempts in progress on one server.
type openAttempts struct {
	mu       sync.Mutex
	attempts map[*attempt]struct{}
}

func (o *openAttempts) add(a *attempt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.attempts == nil {
		o.attempts = map[*attempt]struct{}{}
	}
	o.attempts[a] = struct{}{}
}

func (o *openAttempts) remove(a *attempt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.attempts, a)
}

func (o *openAttempts) abort(cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for a := range o.attempts {
		a.abort(cause)
	}
}

func (n *node) noteAlive() { n.aliveAt.Store(new(time.Now())) }

// aliveSince reports whether n has answered anything after t, and when it last did.
func (n *node) aliveSince(t time.Time) (last time.Time, ok bool) {
	if at := n.aliveAt.Load(); at != nil && at.After(t) {
		return *at, true
	}
	return t, false
}

// watch tells a server that holds the attempt from one that hangs, and aborts all
// attempts on the latter. It starts when the attempt has been open for interval.
// The attempts on one server share their probes.
func (a *attempt) watch(interval time.Duration) {
	c, n := a.client, a.node
	for since := a.began; a.ctx.Err() == nil; retry.Sleep(a.ctx, interval-time.Since(since)) {
		var alive bool
		if since, alive = n.aliveSince(since); alive {
			if interval >= waitProbe { // or each of thousands of waits would wake four times a second
				interval = max(interval, min(2*interval, slowProbe))
			}
			continue
		}
		began := time.Now()
		if n.probing.CompareAndSwap(false, true) {
			if c.hangs(n) {
				c.nodeList.failed(n, errHung)
				n.open.abort(errHung)
			}
			n.probing.Store(false)
		}
		// A slow probe shows an overload, which more probes would add to.
		since, interval = time.Now(), max(min(2*interval, slowProbe), 2*time.Since(began))
	}
}

// hangs reports whether n is silent while another server answers. Without that
// witness, the fault may be this machine's, and there is nowhere better to go.
// A state folder's server needs none, since the folder may name the next.
func (c *Client) hangs(n *node) bool {
	others, moves := c.nodeList.others(n), n.site != nil && !n.site.Own
	if len(others) == 0 && !moves {
		return false
	}
	ctx, cancel := context.WithTimeout(c.lifetime, probeTimeout)
	defer cancel()
	began, alive := time.Now(), c.probe(ctx, n)
	answersWithin := func(d time.Duration) bool {
		select {
		case <-alive:
			return true
		case <-time.After(d):
			_, answered := n.aliveSince(began)
			return answered
		}
	}
	if answersWithin(probeLimit) {
		return false
	}
	select {
	case <-c.probe(ctx, others...):
		// A late timer or a slow witness shows a busy machine, where n deserves more time too.
		return !answersWithin(probeGrace + 3*(time.Since(began)-probeLimit))
	case <-alive:
		return false
	case <-ctx.Done():
		return moves && !answersWithin(probeGrace)
	}
}

// probe returns a channel that gets a value for each of the nodes that is live.
// A server that refuses connections is not: it may be shutting down with its
// requests stuck, or be cut off.
func (c *Client) probe(ctx context.Context, nodes ...*node) <-chan struct{} {
	alive := make(chan struct{}, len(nodes))
	token := ""
	if c.nodeList.hasConnected() { // see checkPlain
		token = c.token.get()
	}
	for _, n := range nodes {
		go func() {
			resp, err := c.roundTrip(ctx, n, token, &request{method: http.MethodGet, path: "/livez"})
			if err != nil {
				return
			}
			defer resp.Body.Close()
			_, _ = io.CopyN(io.Discard, resp.Body, 4<<10) // only to keep the connection
			if resp.StatusCode == http.StatusOK {
				n.noteAlive()
				alive <- struct{}{}
			}
		}()
	}
	return alive
}

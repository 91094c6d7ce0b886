package client

import (
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/retry"
)

const (
	firstBackoff = 20 * time.Millisecond
	maxBackoff   = time.Second
	// longestHold is more than a server holds a request that it cannot serve. A
	// wait that stayed open for longer was being served.
	longestHold = 5 * time.Second
	// replyLimit is when a reply counts as lost although its server is live, as
	// happens when one connection goes dead.
	replyLimit = 10 * time.Second
)

// A request is one HTTP call, which any server may answer.
type request struct {
	method string
	path   string // already escaped
	query  url.Values
	header http.Header
	body   []byte
	key    string // the Idempotency-Key of every attempt

	writes    bool      // a lost reply leaves the outcome unknown
	local     bool      // prefer the configured addresses to the leader
	slow      bool      // the server may work on it for longer than replyLimit
	once      bool      // it must not be sent again if it may have arrived
	heartbeat bool      // no probe: the session notices a hung server, and ends the call with errHung
	skipNodes int       // how many of the best servers to pass over at first
	waitUntil time.Time // the end of the server's wait, if there is one
	since     time.Time // when the caller's patience began, if before now

	mayApplyLate bool // set if an attempt that got no answer may yet be applied

	// A 200 goes to one of these. An error from decode means that the reply is
	// not nsd's.
	decode func(header http.Header, body []byte) error
	stream io.Writer

	// These let a batch shed its cancelled parts. While no attempt can have been
	// applied, prepare runs just before each, and may change the body and key or
	// call the request off. notApplied runs after each that leaves it so.
	prepare    func() (send bool)
	notApplied func()
}

func (r *request) set(param, value string) {
	if r.query == nil {
		r.query = url.Values{}
	}
	r.query.Set(param, value)
}

func (r *request) waitLeft() time.Duration {
	if r.waitUntil.IsZero() {
		return 0
	}
	return max(time.Until(r.waitUntil), 0)
}

// probeAfter returns how long an attempt may be open before its server is probed.
func (r *request) probeAfter() time.Duration {
	switch {
	case r.heartbeat:
		return math.MaxInt64
	case r.waitLeft() > 0:
		return waitProbe
	}
	return firstProbe
}

// target returns the path and query, with what is left of the wait.
func (r *request) target() string {
	query := r.query
	if wait := min(r.waitLeft(), api.MaxWait); wait > 0 {
		query = url.Values{"wait": {(wait + time.Millisecond - 1).Truncate(time.Millisecond).String()}}
		maps.Copy(query, r.query)
	}
	if len(query) == 0 {
		return r.path
	}
	return r.path + "?" + query.Encode()
}

// do tries r on one server after another until it has a definite answer, or
// patience runs out. It pauses only once every server has failed.
func (c *Client) do(ctx context.Context, r *request) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.lifetime, func() { cancel(errClosed) })()
	if c.lifetime.Err() != nil {
		cancel(errClosed) // AfterFunc does so only in a moment
	}
	c.setNamespace(r)

	t := retryState{giveUp: time.Now().Add(c.patience), pass: c.nodeList.best(r.skipNodes)}
	if !r.since.IsZero() {
		t.giveUp = r.since.Add(c.patience)
	}
	s := search{began: time.Now()}
	for backoff := firstBackoff; ctx.Err() == nil; {
		if err := c.follow(ctx, r, &s, &t); err != nil {
			return err
		}
		if ctx.Err() != nil || !time.Now().Before(t.giveUp) {
			break
		}
		if n := c.nodeList.pick(t.pass, r.local); n != nil {
			if done, err := c.try(ctx, n, r, &t); done {
				return err
			}
			if !errors.Is(context.Cause(ctx), context.Canceled) {
				c.follower.doubt(n)
			}
			continue
		}
		if c.follower == nil && t.shouldGiveUp(c.nodeList.hasConnected()) {
			break
		}
		pause := max(backoff/2+rand.N(backoff/2), t.retryAfter)
		retry.Sleep(ctx, min(pause, time.Until(t.giveUp)))
		backoff = min(2*backoff, maxBackoff)
		t.pass, t.retryAfter = nil, 0
	}
	if s.missing != nil && !t.uncertain {
		return noAnswer(ctx, api.Unavailable, "%v", s.missing)
	}
	return t.finalError(ctx, &c.nodeList)
}

// try makes one attempt, and either ends the call or adds to its retryState.
func (c *Client) try(ctx context.Context, n *node, r *request, t *retryState) (done bool, err error) {
	wait := min(r.waitLeft(), api.MaxWait)
	// The last attempt may overrun, so that a plain refusal does not become an unknown outcome.
	limit := max(time.Until(t.giveUp), min(c.patience, longestHold))
	if !r.slow {
		limit = min(limit, replyLimit)
	}
	a := c.begin(ctx, n, limit, r.probeAfter())
	err = a.run(r, t.uncertain)
	a.finish()
	if f, ok := errors.AsType[final](err); ok {
		return true, f.error
	}
	if err != nil && r.writes && a.mayHaveApplied(err) {
		t.uncertain, r.mayApplyLate = true, true
	}
	if errors.Is(err, api.Unauthorized) && c.replaceToken(a.token, err) {
		return false, nil // the same server gets the new token
	}
	// With no handshake the server may be of another cluster, which checks the token first.
	stranger := r.heartbeat && deniesAccess(err) && !c.nodeList.trusts(n)
	if err == nil || a.conns > 0 && isDefinite(err, t.uncertain) && !stranger {
		c.nodeList.served(n)
		return true, err
	}
	if r.once && a.conns > 0 {
		if _, refused := errors.AsType[*api.Error](err); refused {
			return true, err
		}
		t.add(n, err, 0)
		return true, t.finalError(ctx, &c.nodeList)
	}
	if !t.uncertain && r.notApplied != nil {
		r.notApplied()
	}
	if errors.Is(context.Cause(ctx), errHung) {
		c.nodeList.failed(n, errHung)
	} else if ctx.Err() == nil && !errors.Is(err, api.Overloaded) {
		c.nodeList.failed(n, err)
	}
	// Time spent in a wait does not count against patience.
	switch {
	case errors.Is(err, errNoReply) && a.conns > 0:
		t.giveUp = t.giveUp.Add(wait)
	case wait > 0 && a.conns > 0 && (len(t.failures) == 0 || time.Since(a.began) > longestHold):
		t.giveUp = time.Now().Add(c.patience)
	}
	t.add(n, err, a.retryAfter)
	return false, nil
}

// untilAnswered repeats a call until the cluster answers it or the client is closed.
// Each call has a key of its own, so it must be one that is safe to repeat.
func untilAnswered[Reply any](ctx context.Context, c *Client, call func(context.Context) (Reply, error)) (Reply, error) {
	return retry.UntilAnswered(ctx, func() (Reply, error) { return call(ctx) }, func(err error) (time.Duration, bool) {
		if errors.Is(err, api.Unauthorized) { // it takes a person to end that
			return rand.N(maxBackoff), c.lifetime.Err() == nil
		}
		return rand.N(maxBackoff / 4), c.lifetime.Err() == nil
	})
}

// untilStored is untilAnswered for a write that also waits for space. warning is a
// format for the refusal.
func untilStored[Reply any](ctx context.Context, c *Client, warning string, call func(context.Context) (Reply, error)) (Reply, error) {
	for {
		reply, err := untilAnswered(ctx, c, call)
		if !errors.Is(err, api.NoSpace) || ctx.Err() != nil {
			return reply, err
		}
		c.warnings.warnf(warning, err)
		retry.Sleep(ctx, maxBackoff)
	}
}

package client

import (
	"context"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
)

// A coalescer keeps one batch in flight while the next collects. It has no
// timer, so a lone caller never waits for company.
type coalescer struct {
	mu      sync.Mutex // guards the batches and their parts too
	queue   []*batch   // not yet sent; only the last takes more parts
	sending bool       // whether a goroutine is draining the queue
}

// submit sends p in the next batch that has room, and returns that once it is answered.
func (c *Client) submit(ctx context.Context, p *part) (*batch, error) {
	if ctx.Err() != nil {
		return nil, c.notSent(ctx)
	}
	b, start := c.writes.join(p)
	if start {
		go c.drain()
	}
	select {
	case <-b.done:
	case <-ctx.Done():
		if err := c.leave(ctx, b, p); err != nil {
			return nil, err
		}
	}
	return b, b.err
}

// join queues p, and reports whether the queue needs a goroutine to drain it.
func (q *coalescer) join(p *part) (b *batch, start bool) {
	now := time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := len(q.queue); n > 0 {
		b = q.queue[n-1]
	}
	if b == nil || !b.fits(p) {
		b = &batch{done: make(chan struct{})}
		q.queue = append(q.queue, b)
	}
	b.parts = append(b.parts, p)
	b.count += p.count
	b.bytes += p.size()
	b.callers++
	b.lastJoined = now
	start, q.sending = !q.sending, true
	return b, start
}

// leave withdraws p, whose context has ended, and says what became of it. It
// returns nil if the batch got its answer after all.
func (c *Client) leave(ctx context.Context, b *batch, p *part) error {
	c.writes.mu.Lock()
	p.gone = true
	b.callers--
	exposed, last, cancel := b.exposed, b.callers == 0, b.cancel
	c.writes.mu.Unlock()

	if last && cancel != nil {
		cancel(context.Cause(ctx))
	}
	switch {
	case !exposed:
		return c.notSent(ctx)
	case !last:
		return cutShort(ctx, api.OutcomeUnknown, "")
	}
	<-b.done // the request ends at once, and knows best how far it got
	if b.err != nil {
		refusal := api.AsError(b.err)
		return noAnswer(ctx, refusal.Code, "%s", refusal.Message)
	}
	return nil
}

func (c *Client) notSent(ctx context.Context) error {
	return cutShort(ctx, api.Unavailable, c.nodeList.lastFailures())
}

// drain sends batches until none is queued.
func (c *Client) drain() {
	served := true
	for {
		ctx, cancel := context.WithCancelCause(context.Background())
		b := c.writes.next(cancel)
		if b == nil {
			cancel(nil)
			return
		}
		r := c.writes.request(b)
		if !served {
			r.since = b.lastJoined // its callers sat through the last batch's trouble
		}
		b.err = c.do(ctx, r)
		if served = b.err == nil; served {
			b.settle(r.mayApplyLate)
		}
		cancel(nil)
		close(b.done)
		if len(b.parts) > 1 {
			c.writes.gather()
		}
	}
}

// next takes the oldest batch that somebody waits for, or ends the draining.
func (q *coalescer) next(cancel context.CancelCauseFunc) *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.queue) > 0 {
		b := q.queue[0]
		q.queue = slices.Delete(q.queue, 0, 1)
		if b.callers > 0 {
			b.cancel = cancel
			return b
		}
	}
	q.sending = false
	return nil
}

// gather yields to the callers that were just answered for as long as they keep
// joining. Otherwise they would miss the next batch by microseconds, and every
// batch would carry only half of the callers.
func (q *coalescer) gather() {
	for seen := -1; ; {
		runtime.Gosched()
		q.mu.Lock()
		count, full := 0, len(q.queue) > 1
		if len(q.queue) > 0 {
			count = q.queue[0].count
		}
		q.mu.Unlock()
		if full || count == seen {
			return
		}
		seen = count
	}
}

// request returns the request for b. For as long as b is known not to have been
// applied, the parts of callers that have gone are left out of it.
func (q *coalescer) request(b *batch) *request {
	r := &request{method: http.MethodPost, path: "/v1/batch", writes: true, decode: b.decode}
	r.prepare = func() bool {
		q.mu.Lock()
		defer q.mu.Unlock()
		if b.callers == 0 {
			return false
		}
		if r.body == nil || b.callers < len(b.parts) {
			r.body, r.key = b.encode()
		}
		b.exposed = true
		return true
	}
	r.notApplied = func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		b.exposed = false
	}
	return r
}

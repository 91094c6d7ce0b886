package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/retry"
)

var errRevoked = errors.New("the lease was revoked")

// A Lease is this process's proof of life, with which it holds locks and keys. It
// renews itself until it is [Lease.Done], and is safe for concurrent use.
type Lease struct {
	client *Client
	id     uint64
	ttl    time.Duration

	lifetime context.Context
	end      context.CancelCauseFunc

	mu       sync.Mutex
	deadline time.Time
	names    map[string]bool // of the locks that it holds, waits for or is leaving
}

// NewLease begins a lease. A ttl of 0 means 30 seconds. The lease outlives ctx: end it
// with [Lease.Revoke].
func (c *Client) NewLease(ctx context.Context, ttl time.Duration) (*Lease, error) {
	ttl = cmp.Or(ttl, api.DefaultTTLMs*time.Millisecond)
	sent := time.Now()
	granted, err := write[api.Lease](ctx, c, api.GrantLease{TTLMs: new(ttl.Milliseconds())})
	// A reply that was slow, as in an election, would leave too little of the ttl to renew in.
	if err == nil && time.Since(sent) > ttl/2 {
		sent = time.Now()
		_, err = c.renew(ctx, granted.Lease, request{})
	}
	if err != nil {
		return nil, err
	}
	l := &Lease{client: c, id: granted.Lease, ttl: ttl.Truncate(time.Millisecond), names: map[string]bool{}}
	l.deadline = sent.Add(l.ttl)
	l.lifetime, l.end = context.WithCancelCause(c.lifetime)
	go c.keepAlive(l.lifetime, l.ttl, sent, l.renew)
	go l.expire()
	return l, nil
}

func leasePath(lease uint64) string { return fmt.Sprint("/v1/leases/", lease) }

func (c *Client) renew(ctx context.Context, lease uint64, r request) (api.Lease, error) {
	r.method, r.path = http.MethodPost, leasePath(lease)+"/renew"
	return fetch[api.Lease](ctx, c, r)
}

func (l *Lease) renew(ctx context.Context, r request) error {
	sent := time.Now()
	_, err := l.client.renew(ctx, l.id, r)
	if l.check(err) != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if later := sent.Add(l.ttl); time.Now().Before(l.deadline) && later.After(l.deadline) { // what is lost stays lost
		l.deadline = later
	}
	return nil
}

// check ends the lease if err says that it, or its namespace, is gone.
func (l *Lease) check(err error) error {
	if errors.Is(err, api.Fenced) || errors.Is(err, api.NotFound) {
		l.end(err)
	}
	return err
}

// expire closes Done at the deadline.
func (l *Lease) expire() {
	for l.Err() == nil {
		retry.Sleep(l.lifetime, time.Until(l.Deadline()))
	}
}

// ID returns the lease's number.
func (l *Lease) ID() uint64 { return l.id }

// Deadline is one ttl after the last acknowledged renewal was sent. No timeout gives the
// lease's locks to another before then, and from then on it counts as lost.
func (l *Lease) Deadline() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.deadline
}

// Done is closed when the lease is lost or revoked.
func (l *Lease) Done() <-chan struct{} { return l.lifetime.Done() }

// Err is nil while the lease lasts, and [api.Fenced] once it is lost. It looks at the
// clock, so it is right even just after the process was paused.
func (l *Lease) Err() error {
	if !time.Now().Before(l.Deadline()) {
		l.end(api.Fenced.Errorf("lease %d could not be renewed within its ttl of %v", l.id, l.ttl))
	}
	return context.Cause(l.lifetime)
}

// Meta returns the namespace's keys. Those that it sets go when the lease does.
func (l *Lease) Meta() Meta { return l.client.Meta().WithLease(l.id) }

// Revoke ends the lease, which frees its locks and deletes its keys. If it fails, the
// lease is left to time out.
func (l *Lease) Revoke(ctx context.Context) error {
	l.end(errRevoked)
	if err := l.client.RevokeLease(ctx, l.id); !errors.Is(err, api.Fenced) {
		return err
	}
	return nil
}

// RevokeLease ends anybody's lease, or is [api.Fenced] if that has ended. Its holder
// finds out only at its next renewal.
func (c *Client) RevokeLease(ctx context.Context, lease uint64) error {
	_, err := write[api.Empty](ctx, c, api.RevokeLease{Lease: lease})
	return err
}

// Leases lists the leases that have not ended.
func (c *Client) Leases(ctx context.Context, opts ...Option) iter.Seq2[api.Lease, error] {
	return list[api.Lease](ctx, c, "/v1/leases", nil, opts)
}

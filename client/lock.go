package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
)

// ErrTaken is the error of a [LockConfig.Try] that finds no room.
var ErrTaken = errors.New("the lock is taken")

var errUnlocked = errors.New("the lock was released")

// LockConfig says how to take a lock. Its zero value waits for a lock with one holder.
type LockConfig struct {
	// Value is shown by [Client.GetLock] while the lock is held: a leader's address, say.
	Value string
	// Limit is how many may hold the lock at once, and 1 by default. All its users must agree.
	Limit uint32
	// Try fails with [ErrTaken] where the call would wait.
	Try bool
	// TTL is that of the lease that [Client.Lock] makes, and 30 seconds by default.
	TTL time.Duration
}

func (cfg LockConfig) op(name string, lease uint64) api.AcquireLock {
	return api.AcquireLock{Name: name, Lease: lease, Value: cfg.Value, Limit: new(max(cfg.Limit, 1)), Try: cfg.Try}
}

// A Lock is one grant of a lock. It can be lost at any time, so guard what it protects
// with [Lock.Meta] or [Lock.FencingToken].
type Lock struct {
	lease   *Lease
	name    string
	token   uint64
	release func(context.Context) error

	lifetime context.Context
	end      context.CancelCauseFunc
}

// Lock waits for its turn at a lock, under a lease of its own. If that lease is lost
// meanwhile, it queues again with another. The lock outlives ctx: end it with [Lock.Unlock].
func (c *Client) Lock(ctx context.Context, name string, cfg LockConfig) (*Lock, error) {
	if err := cfg.op(name, 1).Validate(); err != nil {
		return nil, err
	}
	for {
		lease, err := c.NewLease(ctx, cfg.TTL)
		if err != nil {
			return nil, err
		}
		lock, err := lease.acquire(ctx, cfg.op(name, lease.id), lease.Revoke)
		if err == nil {
			return lock, nil
		}
		late, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		_ = lease.Revoke(late) // failing that, it times out
		if cancel(); !errors.Is(err, api.Fenced) {
			return nil, err
		}
	}
}

// Lock is [Client.Lock] under this lease, which saves two writes. It fails if the lease is
// lost, and is an [api.Conflict] while the lease holds that lock already, or waits for it.
func (l *Lease) Lock(ctx context.Context, name string, cfg LockConfig) (*Lock, error) {
	op := cfg.op(name, l.id)
	if err := op.Validate(); err != nil {
		return nil, err
	}
	if l.setUsing(name, true) {
		return nil, api.Conflict.Errorf("lease %d holds the lock %q already, or waits for it; unlock it, or use another lease", l.id, name)
	}
	release := l.releaser(name)
	lock, err := l.acquire(ctx, op, release)
	if errors.Is(err, ErrTaken) {
		l.setUsing(name, false)
	} else if err != nil {
		late, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		_ = release(late)
	}
	return lock, err
}

func (l *Lease) setUsing(name string, using bool) (was bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if was = l.names[name]; using {
		l.names[name] = true
	} else {
		delete(l.names, name)
	}
	return was
}

// releaser returns a function that leaves a lock or its queue, once. That goes on when its
// caller gives up, as a lease that lasts would otherwise keep the lock for good.
func (l *Lease) releaser(name string) func(context.Context) error {
	var err error
	done := make(chan struct{})
	start := sync.OnceFunc(func() {
		go func() {
			defer close(done)
			defer l.setUsing(name, false)
			_, err = untilAnswered(l.lifetime, l.client, func(ctx context.Context) (api.Deleted, error) {
				return write[api.Deleted](ctx, l.client, api.ReleaseLock{Name: name, Lease: l.id})
			})
		}()
	})
	return func(ctx context.Context) error {
		start()
		select {
		case <-done:
			return l.check(err)
		case <-ctx.Done():
			return noAnswer(ctx, api.OutcomeUnknown, "the lock may not be free yet: %v", context.Cause(ctx))
		}
	}
}

// acquire writes once, and waits with reads. A write that was repeated for each wait could
// arrive after the lease has left the queue, and put it back.
func (l *Lease) acquire(ctx context.Context, op api.AcquireLock, release func(context.Context) error) (*Lock, error) {
	ctx, cancel := mergeCancel(ctx, l.lifetime)
	defer cancel()
	late, cancelLate := withGrace(ctx) // so that a release comes after it
	defer cancelLate()
	got, err := untilAnswered(late, l.client, func(ctx context.Context) (api.Acquired, error) {
		// In a batch, it would hold up the release of another of this client's callers.
		return writeAlone[api.Acquired](ctx, l.client, op, route{http.MethodPost, "/v1/locks/" + url.PathEscape(op.Name), []string{"name"}}, nil)
	})
	if err == nil && !got.Held && op.Try {
		return nil, ErrTaken
	}
	for err == nil && !got.Held {
		got, err = l.awaitTurn(ctx, op.Name)
	}
	if err = cmp.Or(l.Err(), l.check(err)); err != nil {
		return nil, err
	}
	lock := &Lock{lease: l, name: op.Name, token: got.FencingToken, release: release}
	lock.lifetime, lock.end = context.WithCancelCause(l.lifetime)
	return lock, nil
}

func (l *Lease) awaitTurn(ctx context.Context, name string) (api.Acquired, error) {
	var began time.Time
	lock, err := untilAnswered(ctx, l.client, func(ctx context.Context) (api.Lock, error) {
		began = time.Now()
		return l.client.GetLock(ctx, name, param("lease", fmt.Sprint(l.id)), Wait(longPoll))
	})
	switch {
	case err != nil:
		return api.Acquired{}, err
	case len(lock.Holders) > 0:
		return api.Acquired{Held: true, FencingToken: lock.Holders[0].FencingToken}, nil
	case time.Since(began) < longPoll/2:
		return api.Acquired{}, api.Conflict.Errorf("another caller took lease %d out of the queue for the lock %q", l.id, name)
	}
	return api.Acquired{}, nil
}

// FencingToken is higher than that of every earlier grant. Send it with each write to a
// store that refuses a lower one than it has seen.
func (k *Lock) FencingToken() uint64 { return k.token }

// Lease returns the lease that holds the lock.
func (k *Lock) Lease() *Lease { return k.lease }

// Done is closed when the lock is lost or released.
func (k *Lock) Done() <-chan struct{} { return k.lifetime.Done() }

// Err is nil while the lock is held, and [api.Fenced] once it is lost; see [Lease.Err].
func (k *Lock) Err() error {
	lost := k.lease.Err()
	return cmp.Or(context.Cause(k.lifetime), lost)
}

// Held returns the condition that this grant still lasts, for [Meta.If] and [Client.Batch].
func (k *Lock) Held() api.Condition { return api.Condition{Lock: k.name, FencingToken: k.token} }

// Meta returns the namespace's keys. Its writes are [api.Fenced] once the lock is another's, or nobody's.
func (k *Lock) Meta() Meta { return k.lease.client.Meta().If(k.Held()) }

// Unlock hands the lock on. It is [api.Fenced] if the lock had been lost.
func (k *Lock) Unlock(ctx context.Context) error {
	lost := k.Err()
	k.end(errUnlocked)
	if err := k.release(ctx); !errors.Is(lost, api.Fenced) {
		return err
	}
	return lost
}

// GetLock returns who holds a lock. With [Wait] it waits for a holder or, with [After]
// too, for one with a higher fencing token.
func (c *Client) GetLock(ctx context.Context, name string, opts ...Option) (api.Lock, error) {
	return getNamed[api.Lock](ctx, c, "/v1/locks/", name, opts)
}

// Locks lists the locks in use whose names start with prefix, in order.
func (c *Client) Locks(ctx context.Context, prefix string, opts ...Option) iter.Seq2[api.Lock, error] {
	return list[api.Lock](ctx, c, "/v1/locks", url.Values{"prefix": {prefix}}, opts)
}

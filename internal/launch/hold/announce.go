package hold

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
	"github.com/nsd/nsd/internal/retry"
)

// Announce sets a key for as long as the program runs. It prints the error that it
// returns, unless that is a [proc.ExitError].
func (p Program) Announce(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	return p.supervise(ctx, func(stopping context.Context, h *holder) error {
		a := &announcer{holder: h, key: key, value: value, ttl: ttl}
		defer a.withdraw()
		if err := a.put(stopping, client.Meta.Put); err != nil {
			return cmp.Or(context.Cause(stopping), err)
		}
		child, err := h.start()
		if err != nil {
			return err
		}
		running, end := context.WithCancel(ctx)
		var keeper sync.WaitGroup
		keeper.Go(func() { a.keep(running) })
		defer keeper.Wait()
		defer end()
		return h.await(child)
	})
}

// An announcer keeps one key in being.
type announcer struct {
	*holder
	key   string
	value []byte
	ttl   time.Duration
	lease *client.Lease
}

type setter func(client.Meta, context.Context, string, []byte) (uint64, error)

func (a *announcer) put(ctx context.Context, set setter) error {
	if a.lease == nil || a.lease.Err() != nil {
		lease, err := a.Client.NewLease(ctx, a.ttl)
		if err != nil {
			return err
		}
		a.lease = lease
		a.revokeOnDeath(lease)
	}
	_, err := set(a.lease.Meta(), ctx, a.key, a.value)
	if errors.Is(err, api.Fenced) { // before a renewal has found that out
		a.withdraw()
	}
	return err
}

// keep puts the key back whenever it has gone: after an outage, or with a later announcer
// of the same key. It never overwrites, or two announcers would take turns.
func (a *announcer) keep(ctx context.Context) {
	var version uint64
	for failing := false; ctx.Err() == nil; {
		var opts []client.Option
		if version != 0 {
			opts = []client.Option{client.After(version), client.Wait(time.Minute)}
		}
		seen, err := a.Client.Meta().Get(ctx, a.key, opts...)
		if version = seen.Version; errors.Is(err, api.NotFound) {
			err = a.put(ctx, client.Meta.Create)
		}
		if err == nil || errors.Is(err, api.PreconditionFailed) || ctx.Err() != nil {
			failing = false
			continue
		}
		if !failing {
			a.Notef("the key %q may be missing; trying again: %v", a.key, err)
		}
		failing = true
		retry.Sleep(ctx, launch.RetryPause)
	}
}

func (a *announcer) withdraw() {
	if a.lease != nil {
		a.revoke(a.lease)
	}
}

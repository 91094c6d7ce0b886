package client

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nsd/nsd/api"
)

const (
	// longPoll is how long one request of an endless wait stays open. It bounds
	// what a connection that died in silence can cost.
	longPoll = time.Minute
	// grace is how long tidying up may go on after its context has ended.
	grace = 3 * time.Second
)

// unanswered reports whether err is a lack of an answer, and not a refusal.
func unanswered(err error) bool {
	return errors.Is(err, api.Unavailable) || errors.Is(err, api.OutcomeUnknown) || errors.Is(err, api.Overloaded)
}

// persist repeats a call until the cluster answers it, however long that takes.
// Each call has a key of its own, so it must be one that is safe to repeat.
func persist[Reply any](ctx context.Context, c *Client, call func(context.Context) (Reply, error)) (Reply, error) {
	for {
		reply, err := call(ctx)
		if !unanswered(err) || ctx.Err() != nil || c.life.Err() != nil {
			return reply, err
		}
		sleep(ctx, rand.N(maxBackoff/4))
	}
}

// within returns a context that ends with either of the two, for the same cause.
func within(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// linger returns a context that outlasts ctx by the grace.
func linger(ctx context.Context) (context.Context, context.CancelFunc) {
	late, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep(late, grace)
		cancel(context.Cause(ctx))
	})
	return late, func() {
		stop()
		cancel(nil)
	}
}

package client

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/internal/retry"
)

// keepAlive starts a beat four times in each ttl until ctx ends, whatever became of the last.
// While they go unanswered, each begins with another server. They start no probes,
// since those of thousands of members would keep a busy cluster from recovering.
func (c *Client) keepAlive(ctx context.Context, ttl time.Duration, began time.Time, beat func(context.Context, request) error) {
	c.sessions.Add(1)
	defer c.sessions.Add(-1)
	var missed atomic.Int32
	var endLast context.CancelCauseFunc = func(error) {}
	period := ttl / 4
	// Members that joined together spread out over a whole period, once their job has had
	// time to form. A slow reply to the registration has used up some of the ttl.
	first := min(period/2+rand.N(period), 2*period-time.Since(began))
	for pause := first; ; pause = period - rand.N(period/4) {
		if retry.Sleep(ctx, pause); ctx.Err() != nil {
			return
		}
		r := request{skipNodes: int(missed.Add(1) - 1), heartbeat: true}
		ctx, end := context.WithCancelCause(ctx)
		endPrevious := endLast
		endLast = end
		go func() {
			defer end(nil)
			ctx, cancel := context.WithTimeout(ctx, max(2*period, longestHold))
			defer cancel()
			if beat(ctx, r) == nil {
				endPrevious(errHung) // if that is still open, this one has overtaken it
				missed.Store(0)
			}
		}()
	}
}

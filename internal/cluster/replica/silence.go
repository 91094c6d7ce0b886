package replica

import (
	"context"
	"math"
	"runtime"
	"sync"
	"time"
)

// A leader sends each follower a message at least every 50 ms, even when it is idle.
// A follower finds it silent after 2/5 of Raft's timeout, or later if the link or
// the follower itself has lately been slow.
const (
	silenceTick = 20 * time.Millisecond
	// The limit on silence is at least so many times the gap between two messages,
	// and so many times the delay with which this process woke up.
	gapFactor, delayFactor = 3, 10
	// limitHalfLife is how fast a limit that was raised falls again.
	limitHalfLife = 15 * time.Second
)

// A silenceDetector tells when the leader has been silent for unusually long. It
// decides only when to ask for an election, so no read or write rests on its clock.
type silenceDetector struct {
	timeout time.Duration // Raft's; a limit above it leaves the matter to Raft

	mu          sync.Mutex
	term        uint64
	first, last time.Time // of the messages in that term
	limit       time.Duration
	silent      context.Context // done while the leader is silent
	trip        context.CancelFunc
}

func newSilenceDetector(timeout time.Duration) *silenceDetector {
	d := &silenceDetector{timeout: timeout}
	d.silent, d.trip = context.WithCancel(context.Background())
	return d
}

// hear notes a message from the leader of a term.
func (d *silenceDetector) hear(term uint64, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case term < d.term:
		return
	case term > d.term:
		d.term, d.first = term, now
	default:
		d.raise(gapFactor * now.Sub(d.last))
	}
	d.last = now
	if d.silent.Err() != nil {
		d.silent, d.trip = context.WithCancel(context.Background())
	}
}

// raise has a ceiling, so that one long outage is soon forgotten.
func (d *silenceDetector) raise(limit time.Duration) {
	d.limit = max(d.limit, min(limit, 2*d.timeout))
}

// tick judges the leader. It is due every silenceTick, and came late by delay.
func (d *silenceDetector) tick(now time.Time, delay time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.limit = time.Duration(float64(d.limit) * math.Exp2(-silenceTick.Seconds()/limitHalfLife.Seconds()))
	d.raise(max(delayFactor*delay, d.timeout*2/5))
	known := d.last.Sub(d.first) >= d.timeout // a new leader has yet to show what is usual
	if known && d.limit < d.timeout && now.Sub(d.last) >= d.limit {
		d.trip()
	}
}

// signal returns a context that is done once the leader is silent.
func (d *silenceDetector) signal() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.silent
}

func (d *silenceDetector) isSilent() bool { return d.signal().Err() != nil }

// untilSilent returns a context that ends with ctx, or once the leader is silent.
func (d *silenceDetector) untilSilent(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(d.signal(), cancel)
	return ctx, func() { stop(); cancel() }
}

// run drives the detector until ctx ends.
func (d *silenceDetector) run(ctx context.Context, current func() *view) {
	for {
		v, due := current(), time.Now().Add(silenceTick)
		if v.lead != nil {
			d.hear(v.term, time.Now()) // so that it calls no earlier leader silent
			<-v.ctx.Done()
		} else if pause(ctx, silenceTick) {
			runtime.Gosched() // a timer goes ahead of other goroutines, and a message does not
			d.tick(time.Now(), time.Since(due))
		}
		if ctx.Err() != nil {
			return
		}
	}
}

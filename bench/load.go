//go:build linux

package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A call is one checked operation.
type call func(context.Context) error

// A span is a stretch of time, counted from the start of the benchmark.
type span struct{ from, to time.Duration }

var epoch = time.Now()

func now() time.Duration { return time.Since(epoch) }

// timed returns the span in which f ran.
func timed(f func() error) (span, error) {
	from := now()
	err := f()
	return span{from, now()}, err
}

func (s span) ms() float64 { return float64(s.to-s.from) / float64(time.Millisecond) }

// A load is callers that repeat a call.
type load struct {
	call    call
	callers int
	// rate, if not 0, is the calls a second of all callers together. A call then
	// counts from when it was due, so that a stall cannot hide the calls it delays.
	rate int
}

// during applies the load while f runs, and returns the calls that were answered.
// Any call that fails ends the load, and f's context.
func (l load) during(ctx context.Context, f func(context.Context) error) ([]span, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	calls, start := make([][]span, l.callers), now()
	for i := range l.callers {
		group.Go(func() (err error) {
			calls[i], err = l.repeat(ctx, i, start)
			return err
		})
	}
	group.Go(func() error {
		defer stop()
		return f(ctx)
	})
	err := group.Wait()
	return slices.Concat(calls...), err
}

func (l load) repeat(ctx context.Context, caller int, start time.Duration) (calls []span, _ error) {
	ctx, cancel := context.WithCancel(ctx) // its own, or all callers would contend for one channel
	defer cancel()
	for turn := caller; ctx.Err() == nil; turn += l.callers {
		from := now()
		if l.rate > 0 {
			from = start + time.Duration(turn)*time.Second/time.Duration(l.rate)
			time.Sleep(from - now())
		}
		if err := l.call(ctx); err == nil {
			calls = append(calls, span{from, now()})
		} else if ctx.Err() == nil || errors.Is(err, errWrongID) {
			return nil, err
		}
	}
	return calls, nil
}

// throughput warms the cluster up and, with no pause, measures one window.
func (b *bench) throughput(ctx context.Context, c *cluster, l load, warmUp time.Duration) (sample, error) {
	var window span
	var cpu time.Duration
	calls, err := l.during(ctx, func(ctx context.Context) error {
		if err := sleep(ctx, warmUp); err != nil {
			return err
		}
		before, errBefore := c.cpu()
		var err error
		window, err = timed(func() error { return sleep(ctx, b.duration) })
		after, errAfter := c.cpu()
		cpu = after - before
		return errors.Join(errBefore, err, errAfter)
	})
	if err != nil {
		return sample{}, err
	}
	took := latenciesMs(calls, func(c span) bool { return window.from <= c.to && c.to < window.to })
	if len(took) == 0 {
		return sample{}, errors.New("no call was answered; try a longer -duration")
	}
	rss, err := c.largest((*node).rssMiB)
	return sample{
		Value:  float64(len(took)) / window.ms() * 1000,
		P99Ms:  percentile99(took),
		CPUUs:  float64(cpu.Microseconds()) / float64(len(took)),
		RSSMiB: rss,
	}, err
}

func latenciesMs(calls []span, counts func(span) bool) (took []float64) {
	for _, c := range calls {
		if counts(c) {
			took = append(took, c.ms())
		}
	}
	return took
}

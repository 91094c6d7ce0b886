package work

import (
	"context"
	"time"

	"github.com/nsd/nsd/internal/retry"
)

const (
	// The first look leaves time for workers that were started together to join.
	firstLook, lookEvery = 2 * time.Second, 30 * time.Second
	lookPatience         = 5 * time.Second
)

// watchUnrunnable names the tasks that are too large for every worker. The
// function that it returns ends that, after a last look if the worker has run out of tasks.
func (w *worker) watchUnrunnable() (stop func()) {
	var said string
	look := func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, lookPatience)
		defer cancel()
		if q, err := w.client.Queue(ctx, w.job); err == nil && q.Unrunnable != nil && !q.Draining && q.Unrunnable.String() != said {
			said = q.Unrunnable.String()
			w.Notef("warning: %s; --gpus and --slots say what a worker has", said)
		}
	}
	ctx, cancel := context.WithCancel(w.finishing)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for retry.Sleep(ctx, firstLook); ctx.Err() == nil; retry.Sleep(ctx, lookEvery) {
			look(ctx)
		}
	}()
	return func() {
		cancel()
		if <-stopped; w.UntilEmpty && w.finishing.Err() == nil {
			look(w.finishing)
		}
	}
}

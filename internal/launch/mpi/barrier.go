package mpi

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/nsd/nsd/api"
)

// Barrier returns once every rank of the world has arrived, and all that they have
// put can be read here. It cannot fail, so one that is broken holds its ranks until
// they are told to stop. Then they may as well get out of MPI_Finalize.
func (r *Rank) Barrier(ctx context.Context) {
	r.inBarrier.Lock()
	defer r.inBarrier.Unlock()
	if ctx.Err() != nil { // the rank has gone, and may still count from its last request
		return
	}
	w := r.World
	released := w.arrive()
	for _, next := range []<-chan struct{}{w.broken, w.node.Stopping.Done()} {
		select {
		case <-released:
		case <-ctx.Done():
		case <-next:
		}
	}
}

func (w *World) arrive() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	released := w.released
	w.arrived++
	switch exited, puts := w.succeeded, w.unsent; {
	case exited != nil:
		w.node.background.Go(func() { exited[0].Fail(errAwaited) })
	case w.arrived == len(w.Ranks):
		w.arrived, w.unsent, w.released = 0, map[string][]byte{}, make(chan struct{})
		w.node.background.Go(func() {
			if w.exchange == nil || w.trade(puts) {
				w.node.firstBarrier.Do(w.node.Initialized)
				close(released)
			} else {
				w.breakUp()
			}
		})
	}
	return released
}

// trade reports whether the other launchers' puts have come.
func (w *World) trade(puts map[string][]byte) bool {
	var all map[string][]byte
	var departed []bool
	err := w.share(w.node.ctx)
	if err == nil {
		all, departed, err = w.exchange.trade(w.node.ctx, puts)
	}
	switch {
	case w.node.ctx.Err() != nil || GenerationOver(err):
	case err != nil:
		w.Ranks[0].Fail(fmt.Errorf("cannot exchange the ranks' addresses: %w", err))
	case len(departed) > 0: // its own launcher reports that, and knows the host
	default:
		w.node.addressBooks.Delete(w.Name) // the addresses may be new
		w.mu.Lock()
		defer w.mu.Unlock()
		maps.Copy(w.values, all)
		return true
	}
	return false
}

// GenerationOver reports whether err says only that the generation has ended or
// lost a node. The launcher hears of that by itself, along with the cause.
func GenerationOver(err error) bool {
	return errors.Is(err, api.Conflict) || errors.Is(err, api.Fenced) || errors.Is(err, api.NotFound)
}

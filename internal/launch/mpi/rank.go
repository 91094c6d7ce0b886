package mpi

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/retry"
)

// hangTimeout is how long the others may run on after a rank has gone without
// MPI_Finalize. They may be waiting for it, but a correct program that ends in
// _exit looks the same.
const hangTimeout = 5 * time.Second

var (
	errAwaited    = errors.New("exited while the other ranks wait for it in MPI_Init or MPI_Finalize")
	errMissed     = errors.New("exited without MPI_Init, which other ranks have called")
	errNoFinalize = fmt.Errorf("exited without MPI_Finalize, and other ranks still ran %v later", hangTimeout)
	errNoInit     = fmt.Errorf("exited without MPI_Init, and other ranks still ran %v later", hangTimeout)
)

// An AbortError is a call of MPI_Abort, which counts as an exit with that code.
type AbortError struct{ Code int }

func (e AbortError) Error() string { return fmt.Sprintf("called MPI_Abort with the code %d", e.Code) }
func (e AbortError) Unwrap() error { return &proc.ExitError{Code: e.Code} }

// A Rank is one process of a world.
type Rank struct {
	World   *World
	Number  int
	Local   int // its index among the world's ranks on this node
	App     int // that of its program
	Program Program

	spoke       atomic.Bool // it has called MPI_Init
	initialized atomic.Bool // and not finalized since
	inBarrier   sync.Mutex  // so that a rank with two requests open counts once
	exited      chan struct{}
	committed   chan struct{}  // closed once it has an address
	address     *Address       // guarded by its world
	attended    map[string]int // how many meetings of each set; guarded by its node
}

func (r *Rank) String() string {
	if r.World.Spawned {
		return fmt.Sprintf("job %d rank %d", r.World.Job, r.Number)
	}
	return fmt.Sprint("rank ", r.Number)
}

// Init notes that the rank has begun to use MPI.
func (r *Rank) Init() {
	r.spoke.Store(true)
	r.initialized.Store(true)
	r.World.mu.Lock()
	defer r.World.mu.Unlock()
	r.World.spoke = true
}

// Finalize notes that it has ended that.
func (r *Rank) Finalize() { r.initialized.Store(false) }

// Fail ends the generation, and blames the rank.
func (r *Rank) Fail(err error) { r.World.node.Fail(r, err) }

// explain tells the user of an error that programs do not expect, and returns it.
func (r *Rank) explain(ctx context.Context, what string, err error) error {
	if err != nil && ctx.Err() == nil && !errors.As(err, new(Refusal)) {
		r.World.node.Notef("cannot %s: %v", what, err)
	}
	return err
}

// Exited notes the end of the rank's process, whose last requests must have been handled.
// It holds the last one to succeed here back until those of the other nodes have too.
// It then reports whether the job's own ranks have each run alone, without MPI.
func (r *Rank) Exited(succeeded bool) (alone bool) {
	w := r.World
	close(r.exited)
	if w.breakUp(); !succeeded {
		return false
	}
	w.mu.Lock()
	w.succeeded = append(w.succeeded, r)
	awaited, last, first, spoke := w.arrived > 0, len(w.succeeded) == len(w.Ranks), w.succeeded[0], w.spoke
	w.mu.Unlock()
	if awaited {
		r.Fail(errAwaited)
	}
	if r.initialized.Load() {
		r.failUnlessDoneSoon(errNoFinalize)
	} else if !r.spoke.Load() {
		w.silent.Do(func() { w.node.background.Go(r.failOnceMissed) })
	}
	return last && w.finish(first, spoke)
}

func (w *World) finish(first *Rank, spoke bool) (alone bool) {
	if stopping := w.node.Stopping; w.exchange != nil {
		var err error
		if spoke, err = w.exchange.depart(stopping, spoke); err != nil {
			if stopping.Err() == nil && !GenerationOver(err) {
				first.Fail(err)
			}
			<-stopping.Done() // the generation has failed or is over, so this is no success
			return false
		}
	}
	if close(w.finished); w.Spawned && !spoke {
		w.Ranks[0].failUnlessDoneSoon(errNoInit)
	}
	return !w.Spawned && !spoke && w.Size() > 1
}

// failOnceMissed blames r, which has exited without MPI_Init, once another rank has called that. Under
// Open MPI's asynchronous modex such a rank comes to no barrier, and would wait for r's address for ever.
func (r *Rank) failOnceMissed() {
	w, stopping := r.World, r.World.node.Stopping
	for retry.Sleep(stopping, peerPoll); stopping.Err() == nil && !proc.Closed(w.finished); retry.Sleep(stopping, peerPoll) {
		if w.hasAnAddress(stopping) {
			r.Fail(errMissed)
			return
		}
	}
}

// failUnlessDoneSoon blames r if any rank is still running after the hang timeout.
func (r *Rank) failUnlessDoneSoon(err error) {
	n := r.World.node
	n.background.Go(func() {
		select {
		case <-time.After(hangTimeout):
			r.Fail(err)
		case <-n.Succeeded:
		case <-n.ctx.Done():
		}
	})
}

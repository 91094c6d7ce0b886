package hold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/proc"
)

// ErrLost is the outcome of a program that was killed, since its lock could have become another's.
var ErrLost = errors.New("the lock was lost")

var (
	errOverdue = errors.New("its lease was not renewed in time")
	errEnded   = errors.New("the cluster has ended its lease")
)

const (
	// The program is killed 1/killMargin of the ttl before the lease can time out, as to die takes time.
	killMargin = 10
	// quietWait is how long a wait goes unmentioned.
	quietWait = 2 * time.Second
)

// Lock waits for a lock, and runs the program under it. cfg.TTL must be set. It prints the
// error that it returns, unless that is a [proc.ExitError].
func (p Program) Lock(ctx context.Context, name string, cfg client.LockConfig) error {
	return p.supervise(ctx, func(ctx context.Context, h *holder) error {
		note := time.AfterFunc(quietWait, func() { h.Notef("waiting for the lock %q", name) })
		lock, err := p.Client.Lock(ctx, name, cfg)
		if note.Stop(); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		defer h.revoke(lock.Lease())
		h.revokeOnDeath(lock.Lease())
		g := guard{h, lock, cfg.TTL / killMargin}
		return g.run()
	})
}

// A guard keeps the guardian's deadline just short of the lease's.
type guard struct {
	*holder
	lock   *client.Lock
	margin time.Duration
}

func (g guard) run() error {
	if _, lost := g.extend(); lost != nil {
		return lost
	}
	child, err := g.start(fmt.Sprint("NSD_FENCING_TOKEN=", g.lock.FencingToken()))
	if err != nil {
		return err
	}
	lost := make(chan error)
	go func() { lost <- g.watch(child) }()
	err = g.await(child)
	// A program that has ended by itself did so under the lock, or the guardian would have killed it.
	exit, _ := errors.AsType[*proc.ExitError](err)
	if why := <-lost; why != nil && exit != nil && exit.Signal == syscall.SIGKILL {
		return fmt.Errorf("%w; the program was killed", why)
	}
	return err
}

// watch kills the child as soon as the lock is lost, and says why.
func (g guard) watch(child *proc.Child) error {
	for {
		gone := proc.Closed(child.Gone)
		left, lost := g.extend()
		if lost != nil {
			child.Stop(syscall.SIGKILL, 0)
		}
		if lost != nil || gone {
			return lost
		}
		select {
		case <-time.After(left / 2):
		case <-g.lock.Done():
		case <-child.Gone:
		}
	}
}

// extend tells the guardian how long the program may now run.
func (g guard) extend() (left time.Duration, lost error) {
	deadline := g.lock.Lease().Deadline().Add(-g.margin)
	if left = time.Until(deadline); left > 0 && g.lock.Err() != nil {
		return 0, fmt.Errorf("%w: %w", ErrLost, errEnded)
	}
	if left <= 0 || !g.SetDeadline(deadline) {
		return 0, fmt.Errorf("%w: %w", ErrLost, errOverdue)
	}
	return left, nil
}

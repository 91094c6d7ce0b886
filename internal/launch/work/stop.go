package work

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsd/nsd/internal/launch"
)

var errHandBack = errors.New("the worker was told to stop")

// A stopper takes a worker through the stages of its end. Each includes those before it.
type stopper struct {
	finishing   context.Context // it claims no more
	handingBack context.Context // its tasks are stopped, and go back unspent
	killing     context.Context // they get no more grace

	finish, kill context.CancelFunc
	handBack     context.CancelCauseFunc
	notef        launch.Notef
}

func newStopper(ctx context.Context, notef launch.Notef) *stopper {
	s := &stopper{notef: notef}
	s.handingBack, s.handBack = context.WithCancelCause(ctx)
	s.finishing, s.finish = context.WithCancel(s.handingBack)
	killing, kill := context.WithCancel(context.Background())
	s.killing, s.kill = killing, func() {
		s.handBack(errHandBack)
		kill()
	}
	return s
}

// onSignal goes one stage further at each Ctrl-C. SIGTERM comes from a scheduler, which
// will not wait for tasks to finish, and which may send it several times for one stop.
func (w *worker) onSignal(sig syscall.Signal, again bool) {
	switch name := unix.SignalName(sig); {
	case w.handingBack.Err() != nil:
		if sig == syscall.SIGINT {
			w.kill()
		}
	case again || sig == syscall.SIGTERM:
		w.handBack(errHandBack)
		w.notef("%s: stopping the running tasks, and handing them back", name)
	default:
		w.finish()
		w.notef("%s: finishing the running tasks; send it again to hand them back", name)
		go func() {
			if w.AwaitSignalToAll(w.handingBack) { // a task that has caught it may exit with 0, half done
				w.handBack(errHandBack)
				w.notef("%s has gone to the tasks too; handing them back", name)
			}
		}()
	}
}

// An idleTimer goes off once no task has run for a time.
type idleTimer struct {
	timeout time.Duration
	timer   *time.Timer

	mu      sync.Mutex
	running int
}

// add counts tasks that begin or end. A nil timer never goes off.
func (t *idleTimer) add(tasks int) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running += tasks; t.running == 0 {
		t.timer.Reset(t.timeout)
	} else {
		t.timer.Stop()
	}
}

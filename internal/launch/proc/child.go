// Package proc runs child processes: their signals, their output, and the guardian that
// outlives a killed launcher. It knows nothing of nsd.
//
// No command goes through a shell. Each child leads a session, and so a process
// group, of its own. All that is in the session ends with the child, and with
// the launcher.
package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Linger is how long what a child leaves behind, such as a tee, has to finish.
	Linger = 500 * time.Millisecond
	// orphanPoll paces the wait for those, as only a parent can wait for a process.
	orphanPoll = 5 * time.Millisecond
)

// A Command is what to start.
type Command struct {
	Name string // for the user, as in "rank 3"; the program's by default
	Args []string
	Env  []string // on top of the supervisor's
	// Inherits, if set, picks from the launcher's own variables.
	Inherits       func(name string) bool
	CPUs           []int // to which it is bound, if any
	Dir            string
	Stdin          io.Reader // an *os.File is handed to the child as it is
	Stdout, Stderr Output
	Log            string     // if set, both are also appended to Log.out and Log.err
	ExtraFiles     []*os.File // descriptors 3 and up; closed by Start
	// AwaitOutput lets even a process that has left the session linger, if it holds the output.
	AwaitOutput bool
	// Waits says that the child has no work until [Supervisor.Redirect], and is spared SIGUSR1 and SIGUSR2 until then.
	Waits bool
}

// A Child is a process and its descendants.
type Child struct {
	Exited chan struct{} // closed when the process has ended, Err is set, and its output so far is copied
	Err    error         // nil after exit status 0
	Gone   chan struct{} // closed when its descendants have too, and all output is copied
	// OutputCut says that another process still held the output when copying ended. It is set before Gone.
	OutputCut bool

	name        string
	notef       func(string, ...any)
	pid         int
	pipes       pipes
	awaitOutput bool

	mu     sync.Mutex
	killAt time.Time // zero until it is stopped
	killer *time.Timer
	sent   syscall.Signal // the last that was to stop it
	waits  bool
	swept  bool // its ID may be another's by now
}

// signal sends sig to the child and its descendants.
func (c *Child) signal(sig syscall.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if spared := c.waits && (sig == syscall.SIGUSR1 || sig == syscall.SIGUSR2); !c.swept && !spared {
		signalSession(c.pid, sig)
	}
}

// Drain copies the output that has been written so far.
func (c *Child) Drain() { c.pipes.drain() }

// Redirect sends what a child prints from now on to the Stdout, Stderr and Log of c. One that waits gets c's Name.
// The child must have been started with the same Show, a copy of Stderr and, if c needs one, a copy of Stdout.
func (s *Supervisor) Redirect(ch *Child, c Command) {
	s.addLogs(&c)
	ch.Drain()
	streams := ch.pipes.streams
	if streams[len(streams)-1].redirect(c.Stderr); len(streams) > 1 {
		streams[0].redirect(c.Stdout)
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if ch.waits {
		ch.name, ch.waits = c.Name, false
	}
}

// Discard kills a child that has had no work, without a word, and waits until it is gone.
func (c *Child) Discard() {
	c.signal(syscall.SIGKILL)
	<-c.Gone
}

// Stop sends sig, and KILL after the grace. A second stop can only bring the KILL forward,
// and repeats no signal, which could cut a checkpoint short. It does not wait.
func (c *Child) Stop(sig syscall.Signal, grace time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.swept {
		return
	}
	if sig == syscall.SIGKILL {
		c.kill("sending SIGKILL to %s")
		grace = 0
	}
	if at := time.Now().Add(grace); c.killer == nil {
		c.killAt, c.killer = at, time.AfterFunc(grace, c.killLate)
	} else if at.Before(c.killAt) {
		c.killAt = at
		c.killer.Reset(grace)
	}
	c.pipes.hurry()
	if c.sent != sig && c.sent != syscall.SIGKILL {
		c.sent = sig
		signalSession(c.pid, sig)
		signalSession(c.pid, syscall.SIGCONT) // a suspended process could not use its grace
	}
}

const graceIsOver = "sending SIGKILL to %s, whose grace is over"

func (c *Child) killLate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.swept {
		c.kill(graceIsOver)
	}
}

// kill is the one place that sends SIGKILL, and says so once. It is called with the lock.
func (c *Child) kill(format string) {
	if c.sent != syscall.SIGKILL && len(liveGroups(c.pid)) > 0 {
		c.notef(format, c.name)
	}
	c.sent = syscall.SIGKILL
	signalSession(c.pid, syscall.SIGKILL)
}

// killLeftovers ends what the child left behind. During a stop that keeps the whole
// grace: a wrapper script dies at once, while its program saves a checkpoint.
func (c *Child) killLeftovers() {
	for since := time.Now(); !c.tryKillLeftovers(since); {
		time.Sleep(orphanPoll)
	}
}

func (c *Child) tryKillLeftovers(exitedAt time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	deadline, why := exitedAt.Add(Linger), "sending SIGKILL to what %s has left running"
	if c.killer != nil {
		deadline, why = c.killAt, graceIsOver
	}
	leftovers := len(liveGroups(c.pid)) > 0
	if leftovers || c.awaitOutput && c.killer == nil && c.pipes.areOpen() {
		if time.Now().Before(deadline) {
			return false
		}
		c.pipes.drain()
		c.OutputCut = c.pipes.areOpen()
	}
	if leftovers {
		c.kill(why)
	}
	if c.killer != nil {
		c.killer.Stop()
	}
	c.swept = true
	return true
}

func signalSession(leader int, sig syscall.Signal) {
	_ = syscall.Kill(-leader, sig) // fails if the group is empty
	for _, group := range liveGroups(leader) {
		if group != leader {
			_ = syscall.Kill(-group, sig)
		}
	}
}

// An ExitError is how a process ended that did not exit with 0.
type ExitError struct {
	Code   int
	Signal syscall.Signal // that killed it, or 0
}

func (e *ExitError) Error() string {
	if e.Signal != 0 {
		return fmt.Sprintf("killed by signal %d (%s)", e.Signal, unix.SignalName(e.Signal))
	}
	return fmt.Sprint("exit status ", e.Code)
}

// Status is the exit status as a shell gives it.
func (e *ExitError) Status() int {
	if e.Signal != 0 {
		return 128 + int(e.Signal)
	}
	return e.Code
}

func exitError(err error) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return &ExitError{Signal: status.Signal()}
	}
	return &ExitError{Code: exit.ExitCode()}
}

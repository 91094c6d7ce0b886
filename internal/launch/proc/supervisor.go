package proc

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Supervisor is what nsd run and nsd work share: it starts children, shows their
// output, and passes signals on to them.
type Supervisor struct {
	*Console
	guardian *guardian
	env      []string // for every child, on top of the launcher's own

	// Stopping ends with the first signal that asks the launcher to stop.
	Stopping context.Context
	release  []func()

	mu        sync.Mutex
	children  map[*Child]struct{}
	suspended bool
}

// NewSupervisor takes the variables that every child gets, and the guardian too.
func NewSupervisor(f Files, env []string) *Supervisor {
	return &Supervisor{Console: NewConsole(f), env: env, Stopping: context.Background(), children: map[*Child]struct{}{}}
}

// Open starts the guardian, and calls onStop for each signal that asks the launcher to stop.
func (s *Supervisor) Open(onStop func(sig syscall.Signal, again bool)) (err error) {
	stopping, stop := context.WithCancel(context.Background())
	s.Stopping = stopping
	var last time.Time
	s.release = append(s.release, stop, onSignals(passedSignals(), s.pass), onSignals(stopSignals(), func(sig syscall.Signal) {
		if sig == syscall.SIGINT && time.Since(last) < echoTime {
			return
		}
		last = time.Now()
		again := stopping.Err() != nil
		stop()
		onStop(sig, again)
	}))
	if s.guardian, err = startGuardian(); err != nil {
		return err
	}
	s.release = append(s.release, s.reapOrphans())
	return nil
}

// Close is called once every child is gone. It prints and returns the launcher's outcome.
func (s *Supervisor) Close(outcome error) error {
	if s.guardian != nil {
		s.guardian.close()
	}
	outcome = s.Console.Close(s.Stopping, outcome)
	for _, release := range s.release {
		release()
	}
	return outcome
}

// Start starts a child. Its error says what the user can do about it.
func (s *Supervisor) Start(c Command) (*Child, error) {
	s.addLogs(&c)
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.SysProcAttr = c.Dir, childAttr()
	inherited := slices.DeleteFunc(cmd.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return c.Inherits != nil && !c.Inherits(name)
	})
	// Of two values the later counts. Python would hold lines back, and lose them when it is stopped.
	cmd.Env = slices.Concat([]string{"PYTHONUNBUFFERED=1"}, inherited, s.env, c.Env)
	ch := &Child{Exited: make(chan struct{}), Gone: make(chan struct{}), awaitOutput: c.AwaitOutput, waits: c.Waits}
	ch.name, ch.notef = cmp.Or(c.Name, strconv.Quote(c.Args[0])), s.Notef
	ch.pipes.stopping, ch.pipes.hurry = context.WithCancel(s.Stopping)
	err := ch.pipes.attach(cmd, c)
	if err == nil {
		err = s.add(ch, cmd, c.CPUs)
	}
	CloseAll(ch.pipes.theirs)
	if err != nil {
		ch.pipes.finish()
		return nil, startError(c.Args[0], explainMissing(cmd, err))
	}
	go func() {
		awaitExit(ch.pid)
		ch.Err = exitError(cmd.Wait())
		ch.pipes.drain()
		ch.pipes.hurry() // a tee that it leaves behind must not spend its time waiting for the reader
		close(ch.Exited)
		ch.killLeftovers()
		s.remove(ch)
		ch.pipes.finish()
		close(ch.Gone)
	}()
	return ch, nil
}

// add starts a process under the lock, so that no signal and no reaping misses it.
func (s *Supervisor) add(ch *Child, cmd *exec.Cmd, cpus []int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := startOn(cpus, cmd); err != nil {
		return err
	}
	ch.pid, s.children[ch] = cmd.Process.Pid, struct{}{}
	s.guardian.tell(instruction{Watch: ch.pid})
	if s.suspended {
		ch.signal(syscall.SIGSTOP)
	}
	return nil
}

func (s *Supervisor) remove(ch *Child) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.children, ch)
	s.guardian.tell(instruction{Forget: ch.pid})
}

// waitsFor reports whether pid is a process whose exit status this one has yet to collect.
func (s *Supervisor) waitsFor(pid int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return pid == s.guardian.process.Pid && !Closed(s.guardian.exited) ||
		slices.ContainsFunc(slices.Collect(maps.Keys(s.children)), func(c *Child) bool { return c.pid == pid && !Closed(c.Exited) })
}

// pass does for the children what a terminal would, if they were in its session.
func (s *Supervisor) pass(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch sig {
	case syscall.SIGTSTP:
		// The kernel drops SIGTSTP for a process group that has no shell to resume it.
		sig, s.suspended = syscall.SIGSTOP, true
		defer syscall.Kill(os.Getpid(), syscall.SIGSTOP) //nolint:errcheck // it may signal itself
	case syscall.SIGCONT:
		s.suspended = false
	}
	for c := range s.children {
		if sig == syscall.SIGWINCH {
			c.pipes.resize()
		}
		c.signal(sig)
	}
}

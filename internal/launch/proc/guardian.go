package proc

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// guardianName is the argv[0] that turns this program into a guardian.
const guardianName = "nsd-guardian"

// A guardian is a process that kills the launcher's children, with their
// descendants, when the launcher dies. It knows of that death, whatever the
// cause, by the end of a pipe. A parent-death signal would reach no grandchild,
// and only Linux has one.
type guardian struct {
	process *os.Process
	pipe    io.Writer
	exited  chan struct{}
	// signaled is closed when it has got a signal to stop, which neither a terminal nor a kill of the launcher sends it.
	signaled chan struct{}
}

// An instruction is one line on a guardian's pipe.
type instruction struct {
	Watch    int           `json:",omitzero"` // a child
	Forget   int           `json:",omitzero"`
	Remove   string        `json:",omitzero"` // a folder
	Will     []byte        `json:",omitzero"`
	Deadline time.Duration `json:",omitzero"` // on the [systemClock]
}

// RemoveOnDeath has the guardian remove a file or a folder, should this process be killed.
func (s *Supervisor) RemoveOnDeath(path string) { s.guardian.tell(instruction{Remove: path}) }

// SetWill has the guardian pass will to the function that [Guard] got, should this
// process be killed. It replaces the last.
func (s *Supervisor) SetWill(will []byte) { s.guardian.tell(instruction{Will: will}) }

// AwaitSignalToAll reports whether, before ctx ends, a signal to stop has gone to every process,
// as a scheduler's does. The children then get no SIGTERM on top, which could cut a checkpoint short.
func (s *Supervisor) AwaitSignalToAll(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-s.guardian.signaled:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.children {
		c.mu.Lock()
		c.sent = cmp.Or(c.sent, syscall.SIGTERM)
		c.mu.Unlock()
	}
	return true
}

// Guard does a guardian's work and exits, if this process was started as one. A program that
// opens a [Supervisor] must call it first in main. execute gets the will, once the children are dead.
func Guard(execute func(will []byte)) {
	if os.Args[0] != guardianName {
		return
	}
	// A scheduler signals every process of a job, and this one must be the last to go.
	onSignals(stopSignals(), func(syscall.Signal) { fmt.Println() })
	children, folders, will := map[int]bool{}, []string{}, []byte(nil)
	input := new(guardianInput)
	pipe := json.NewDecoder(bufio.NewReaderSize(input, 64<<10))
	for next := (instruction{}); pipe.Decode(&next) == nil; next = (instruction{}) { // until the launcher has died, or is overdue
		switch {
		case next.Watch != 0:
			children[next.Watch] = true
		case next.Forget != 0:
			delete(children, next.Forget)
		case next.Remove != "":
			folders = append(folders, next.Remove)
		case next.Deadline != 0:
			input.deadline = next.Deadline
		default:
			will = next.Will
		}
	}
	os.Stdin.Close() // by which a launcher that lives knows who has killed its children
	said := killAll(children)
	for _, folder := range folders {
		os.RemoveAll(folder)
	}
	if will != nil {
		execute(will)
	}
	select {
	case <-said:
	case <-time.After(lastWrites):
	}
	os.Exit(0)
}

// killAll returns when the children are dead. It says so in the background, as the reader may be stuck.
func killAll(children map[int]bool) (said chan struct{}) {
	for pid := range children {
		signalSession(pid, syscall.SIGKILL)
	}
	said = make(chan struct{})
	go func() {
		defer close(said)
		defer os.Stderr.Close() // whose reader need not wait for the will
		if len(children) > 0 {
			fmt.Fprintln(os.Stderr, "nsd: sending SIGKILL to the children of a launcher that has died or hangs")
		}
	}()
	for pid := range children {
		killSession(pid)
	}
	return said
}

// killSession returns when all of a session, which has been sent SIGKILL, is dead.
func killSession(leader int) {
	for len(liveGroups(leader)) > 0 {
		time.Sleep(orphanPoll)
		signalSession(leader, syscall.SIGKILL) // it may have forked meanwhile
	}
}

// A guardianInput is the guardian's pipe, which ends at the deadline if there is one.
type guardianInput struct{ deadline time.Duration }

func (in *guardianInput) Read(p []byte) (int, error) {
	time.Sleep(orphanPoll) // lets instructions collect, since to wake for each would slow down short tasks
	if in.deadline != 0 && !awaitInput(syscall.Stdin, in.deadline) {
		return 0, os.ErrDeadlineExceeded
	}
	return os.Stdin.Read(p)
}

func startGuardian() (*guardian, error) {
	self, errSelf := executable()
	cmd := &exec.Cmd{Path: self, Args: []string{guardianName}, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	signals, errOut := cmd.StdoutPipe()
	pipe, err := cmd.StdinPipe()
	if err = cmp.Or(errSelf, errOut, err); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, startError(guardianName, err)
	}
	g := &guardian{cmd.Process, pipe, make(chan struct{}), make(chan struct{})}
	go func() {
		if _, err := signals.Read(make([]byte, 1)); err == nil {
			close(g.signaled)
		}
		_ = cmd.Wait() // how it ended makes no difference
		close(g.exited)
	}()
	return g, nil
}

// A write to a guardian that somebody has killed fails, and the children run on.
func (g *guardian) tell(i instruction) { _ = g.send(i) }

func (g *guardian) send(i instruction) error { return json.NewEncoder(g.pipe).Encode(i) }

// close ends the guardian, once every child is gone.
func (g *guardian) close() {
	_ = g.process.Kill() // quicker than to let it start up and read
	<-g.exited
}

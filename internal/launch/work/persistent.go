package work

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/proc"
)

const (
	// readyLimit stands in for a task timeout while a program starts, which may load a model.
	readyLimit = 10 * time.Minute
	// readyHint is when the user hears of a first program that is not ready.
	readyHint = 20 * time.Second
	// lastAnswer is how long an answer may take to be read once its program is gone.
	lastAnswer = time.Second

	howToBeReady = `a persistent program asks for each task with the line "ready" on descriptor 4, and standard output is only a log`
)

// programs are the persistent programs of a worker. Each starts with the first task of its slot.
type programs struct {
	w        *worker
	bySlot   []*program // only the task that has a slot uses its entry
	wasReady atomic.Bool
	hinted   sync.Once
}

type program struct {
	*proc.Child
	conversation
	env    []string
	input  io.Closer
	idle   proc.Command // has its outputs between tasks
	stderr *proc.Tail   // of those
}

// run has a program answer a task. cmd has the program's Env, and the task's Stderr and Log.
// The task gets its slots to itself, so a program that was started for other GPUs is ended.
func (ps *programs) run(ctx context.Context, slots []int, cmd proc.Command, a api.Attempt, result io.Writer) error {
	for i, slot := range slots {
		if p := ps.bySlot[slot]; p != nil && (i > 0 || !slices.Equal(p.env, cmd.Env)) {
			ps.end(slot)
		}
	}
	p, err := ps.ready(ctx, slots[0], cmd.Env)
	if err != nil {
		return err
	}
	cmd.Stdout = proc.Output{Show: cmd.Stderr.Show, Prefix: cmd.Stderr.Prefix}
	ps.w.Redirect(p.Child, cmd)
	defer ps.w.Redirect(p.Child, p.idle)
	return ps.talk(ctx, slots[0], ps.w.TaskTimeout, func() error { return p.ask(a, result) })
}

// ready returns a program that has asked for a task. One that has run before may end instead, and costs no attempt.
func (ps *programs) ready(ctx context.Context, slot int, env []string) (*program, error) {
	limit := cmp.Or(ps.w.TaskTimeout, readyLimit)
	if p := ps.bySlot[slot]; p != nil {
		err := ps.talk(ctx, slot, limit, p.awaitReady)
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case err == nil && !proc.Closed(p.Exited):
			return p, nil
		case err == nil:
			ps.end(slot)
			err = p.Err
		}
		if err != nil && !errors.Is(err, errNoAnswer) {
			ps.w.Notef("starting the program of slot %d again: %v", slot, err)
		}
	}
	p, err := ps.start(slot, env)
	if err != nil {
		return nil, classifyStartError(err, ps.w.Args, ps.w.Args, nil)
	}
	defer time.AfterFunc(readyHint, ps.hint).Stop()
	switch err = ps.talk(ctx, slot, limit, p.awaitReady); {
	case err == nil:
		ps.wasReady.Store(true)
		return p, nil
	case ctx.Err() != nil || proc.DiedOfStopSignal(err):
		return nil, err
	case ps.wasReady.Load():
		return nil, fmt.Errorf("the program did not start again: %w", &taskFailure{err, p.stderr.String()})
	}
	return nil, brokenCommand{fmt.Errorf("the program was never ready: %w; %s", err, howToBeReady)}
}

func (ps *programs) hint() {
	if !ps.wasReady.Load() {
		ps.hinted.Do(func() { ps.w.Notef("the program is not ready after %v; %s", readyHint, howToBeReady) })
	}
}

func (ps *programs) start(slot int, env []string) (*program, error) {
	theirTasks, tasks, errTasks := os.Pipe()
	answers, theirAnswers, errAnswers := os.Pipe()
	ours, theirs := []*os.File{tasks, answers}, []*os.File{theirTasks, theirAnswers}
	if err := cmp.Or(errTasks, errAnswers); err != nil {
		proc.CloseAll(append(ours, theirs...))
		return nil, err
	}
	p := &program{conversation: conversation{tasks, bufio.NewReader(answers)}, env: env, input: tasks, stderr: &proc.Tail{Limit: tailBytes}}
	p.idle.Stdout = proc.Output{Show: ps.w.Stderr, Prefix: fmt.Sprintf("[slot %d] ", slot)}
	p.idle.Stderr = p.idle.Stdout
	p.idle.Stderr.Copies = []io.Writer{p.stderr}
	var err error
	if p.Child, err = ps.w.Start(proc.Command{
		Name: fmt.Sprint("the program of slot ", slot), Args: ps.w.Args, Env: env,
		Stdout: p.idle.Stdout, Stderr: p.idle.Stderr, ExtraFiles: theirs,
	}); err != nil {
		proc.CloseAll(ours)
		return nil, err
	}
	release := context.AfterFunc(ps.w.killing, func() { p.Stop(syscall.SIGKILL, 0) })
	go func() { // a daemon that it has left may hold the pipes
		<-p.Gone
		release()
		tasks.Close()
		time.AfterFunc(lastAnswer, func() { answers.Close() })
	}()
	ps.bySlot[slot] = p
	return p, nil
}

var errNoAnswer = errors.New("the program exited with 0, and left no whole answer on descriptor 4")

// talk runs one exchange, and stops the program if that is overdue or no longer wanted.
// After any error but a refusal, the program is gone.
func (ps *programs) talk(ctx context.Context, slot int, limit time.Duration, exchange func() error) error {
	p := ps.bySlot[slot]
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %v, waiting for the program on descriptor 4", limit))
		defer cancel()
	}
	spare := context.AfterFunc(ctx, func() { ps.w.stop(p.Child) })
	err := exchange()
	switch {
	case !spare():
		err = context.Cause(ctx)
	case err == nil || errors.As(err, new(refusal)):
		return err
	case errors.As(err, new(protocolError)):
		ps.w.stop(p.Child)
	default:
		ps.end(slot)
		return cmp.Or(p.Err, errNoAnswer)
	}
	ps.end(slot)
	return err
}

// end closes a program's input, and stops it if it does not take the hint.
func (ps *programs) end(slot int) {
	p := ps.bySlot[slot]
	ps.bySlot[slot] = nil
	p.input.Close()
	defer time.AfterFunc(taskGrace, func() { p.Stop(syscall.SIGTERM, ps.w.Grace) }).Stop()
	<-p.Gone
}

// close is called once no task runs.
func (ps *programs) close() {
	var ending sync.WaitGroup
	for slot, p := range ps.bySlot {
		if p != nil {
			ending.Go(func() { ps.end(slot) })
		}
	}
	ending.Wait()
}

package work

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch/gpu"
	"github.com/nsd/nsd/internal/launch/proc"
)

const (
	tailBytes = 4 << 10
	// taskGrace is for a task that has timed out or is no longer wanted. Others wait for its slot.
	taskGrace = 2 * time.Second
)

// These keep a command from starting, whatever its task, so they spend no attempt.
type (
	brokenCommand struct{ error } // for good
	shortage      struct{ error } // of processes, memory or files, which may pass
)

// runTask runs one attempt and returns its result.
func (w *worker) runTask(ctx context.Context, a api.Attempt, slot int) ([]byte, error) {
	args, err := w.argsFor(ctx, a.Payload)
	if err != nil {
		return nil, err
	}
	result, end := newCapture(api.MaxValueBytes), &proc.Tail{Limit: tailBytes}
	cmd := proc.Command{
		Name: fmt.Sprint("task ", a.Task),
		Args: args,
		Env: []string{
			"NSD_JOB=" + w.Job, fmt.Sprint("NSD_JOB_ID=", w.job),
			fmt.Sprint("NSD_TASK=", a.Task), fmt.Sprint("NSD_ATTEMPT=", a.Attempt), fmt.Sprint("NSD_SLOT=", slot),
		},
		Stdin:  bytes.NewReader(a.Payload),
		Stdout: proc.Output{Copies: []io.Writer{result}},
		Stderr: proc.Output{Show: w.Stderr, Prefix: fmt.Sprintf("[task %d] ", a.Task), Copies: []io.Writer{end}},

		AwaitOutput: true,
	}
	if w.GPUs != nil {
		cmd.Env = append(cmd.Env, gpu.Variables(w.GPUs[slot])...)
	}
	if w.logs != "" {
		cmd.Log = filepath.Join(w.logs, fmt.Sprintf("%d.%d", a.Task, a.Attempt))
	}
	c, err := w.Start(cmd)
	if err != nil {
		return nil, classifyStartError(err, w.Args, args, a.Payload)
	}
	if err := w.supervise(ctx, c, result); err != nil {
		if w.GPUs != nil {
			err = fmt.Errorf("%w (GPU %s)", err, w.GPUs[slot])
		}
		return nil, &taskFailure{err, end.String()}
	}
	if c.OutputCut {
		w.Notef("warning: task %d left a process behind, and what that prints more than %v after the task's end is lost; "+
			"have the task wait for it", a.Task, proc.Linger)
	}
	return result.data, nil
}

// classifyStartError decides what kept a command from starting: the machine, the payload or
// the command itself.
func classifyStartError(err error, template, args []string, payload []byte) error {
	switch errno, _ := errors.AsType[syscall.Errno](err); {
	case errno == syscall.EAGAIN, errno == syscall.ENOMEM, errno == syscall.EMFILE, errno == syscall.ENFILE:
		return shortage{err}
	case errno == syscall.E2BIG && !slices.Equal(template, args):
		return fmt.Errorf("the payload of %d bytes is too long for an argument, %s", len(payload), useStdin)
	case template[0] != args[0]:
		return err
	}
	return brokenCommand{err}
}

// supervise waits until the child is gone, and says why it has no result.
func (w *worker) supervise(ctx context.Context, c *proc.Child, result *capture) error {
	defer context.AfterFunc(w.killing, func() { c.Stop(syscall.SIGKILL, 0) })()
	var overdue <-chan time.Time
	if w.TaskTimeout > 0 {
		overdue = time.After(w.TaskTimeout)
	}
	var cut error
	select {
	case <-c.Exited:
	case <-result.overflow:
		c.Stop(syscall.SIGKILL, 0)
	case <-overdue:
		cut = fmt.Errorf("timed out after %v", w.TaskTimeout)
	case <-ctx.Done():
		cut = context.Cause(ctx)
	}
	if w.handingBack.Err() != nil {
		c.Stop(syscall.SIGTERM, w.Grace)
	} else if cut != nil {
		c.Stop(syscall.SIGTERM, taskGrace)
	}
	<-c.Gone
	switch {
	case cut != nil:
		return cut
	case result.overflowed():
		return fmt.Errorf("too much output: the limit of a result is %d bytes; write a file and print its path", result.limit)
	}
	return c.Err
}

// A taskFailure is how a command ended, and the end of its standard error.
type taskFailure struct {
	cause  error
	stderr string
}

func (f *taskFailure) Unwrap() error { return f.cause }

func (f *taskFailure) Error() string {
	if f.stderr == "" {
		return f.cause.Error()
	}
	return fmt.Sprintf("%v; stderr: %s", f.cause, f.stderr)
}

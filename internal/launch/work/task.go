package work

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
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
func (w *worker) runTask(ctx context.Context, a api.Attempt, p client.Placement) (client.Outcome, error) {
	output, end := w.newSpool(), &proc.Tail{Limit: tailBytes}
	defer output.discard()
	cmd := proc.Command{
		Name: fmt.Sprint("task ", a.Task), Env: w.slotEnv(p),
		Stderr: proc.Output{Show: w.Stderr, Prefix: fmt.Sprintf("[task %d] ", a.Task), Copies: []io.Writer{end}},
	}
	if w.logs != "" {
		cmd.Log = filepath.Join(w.logs, fmt.Sprintf("%d.%d", a.Task, a.Attempt))
	}
	var err error
	began := time.Now()
	if w.Persistent {
		err = w.programs.run(ctx, p.Slots, cmd, a, output)
	} else {
		defer os.RemoveAll(w.resultFile(a))
		err = w.runCommand(ctx, a, cmd, output)
	}
	took := time.Since(began) // without what follows, which may wait for a disk or a leader
	if err != nil {
		if p.Devices != nil {
			err = fmt.Errorf("%w (GPU %s)", err, strings.Join(p.Devices, ","))
		}
		return client.Outcome{Took: took}, &taskFailure{err, end.String()}
	}
	made, written, err := w.readResultFile(w.resultFile(a))
	if written {
		w.showAsLog(ctx, a.Task, output)
	} else {
		made, err = output.result()
	}
	if made.Took = took; err == nil && w.handingBack.Err() == nil {
		err = w.provenance.record(ctx, written || w.Persistent)
	}
	return made, err
}

// slotEnv returns the variables that say where a task runs.
func (w *worker) slotEnv(p client.Placement) []string {
	env := []string{"NSD_JOB=" + w.Job, fmt.Sprint("NSD_JOB_ID=", w.job), fmt.Sprint("NSD_SLOT=", p.Slots[0]), fmt.Sprint("NSD_CPUS=", len(p.Slots))}
	if w.GPUs != nil {
		env = append(env, gpu.Variables(p.Devices...)...)
	}
	return env
}

// runCommand starts the worker's command for a task, and waits until it is gone.
func (w *worker) runCommand(ctx context.Context, a api.Attempt, cmd proc.Command, stdout io.Writer) (err error) {
	if cmd.Args, err = w.argsFor(ctx, a.Payload); err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, fmt.Sprint("NSD_TASK=", a.Task), fmt.Sprint("NSD_ATTEMPT=", a.Attempt), "NSD_RESULT_FILE="+w.resultFile(a))
	cmd.Stdin, cmd.Stdout.Copies, cmd.AwaitOutput = bytes.NewReader(a.Payload), []io.Writer{stdout}, true
	c, err := w.Start(cmd)
	if err != nil {
		return classifyStartError(err, w.Args, cmd.Args, a.Payload)
	}
	if err := w.supervise(ctx, c); err != nil {
		return err
	}
	if c.OutputCut {
		w.Notef("warning: task %d left a process behind, and what that prints more than %v after the task's end is lost; "+
			"have the task wait for it", a.Task, proc.Linger)
	}
	return nil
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
func (w *worker) supervise(ctx context.Context, c *proc.Child) error {
	defer context.AfterFunc(w.killing, func() { c.Stop(syscall.SIGKILL, 0) })()
	var overdue <-chan time.Time
	if w.TaskTimeout > 0 {
		overdue = time.After(w.TaskTimeout)
	}
	var cut error
	select {
	case <-c.Exited:
	case <-overdue:
		cut = fmt.Errorf("timed out after %v", w.TaskTimeout)
	case <-ctx.Done():
		cut = context.Cause(ctx)
	}
	if cut != nil || w.handingBack.Err() != nil {
		w.stop(c)
	}
	<-c.Gone
	return cmp.Or(cut, c.Err)
}

// stop begins to end a child whose result is not wanted.
func (w *worker) stop(c *proc.Child) {
	grace := taskGrace
	if w.handingBack.Err() != nil {
		grace = w.Grace
	}
	c.Stop(syscall.SIGTERM, grace)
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

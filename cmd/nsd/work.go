package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/work"
)

type workCmd struct {
	poolFlags
	Slots       *uint16       `placeholder:"N" help:"How many tasks to run at once. Default: 1."`
	GPUs        *string       `name:"gpus" placeholder:"0,1,2,3" help:"Run a task on each of these GPUs, by setting CUDA_VISIBLE_DEVICES."`
	LogDir      string        `placeholder:"DIR" help:"Also write each attempt's output to DIR/JOB_ID/TASK.ATTEMPT.out and .err."`
	TaskTimeout time.Duration `placeholder:"D" help:"Fail an attempt that takes longer. Default: no limit."`
	UntilEmpty  bool          `help:"Exit once tasks exist and none is pending or running."`
	childCommand
}

func (workCmd) Help() string {
	return `A task's payload replaces {} in the arguments and arrives on standard input. For a row of a table,
each value replaces its {column}. Standard output is the result, and an exit status other than 0 fails
the attempt. No shell is involved. A task may run more than once; one result is recorded.

A first SIGTERM or Ctrl-C finishes the running tasks, and a second hands them back.

Examples:

	nsd work --job sweep --gpus 0,1,2,3 -- python train.py --model {model} --lr {lr}
	nsd work --job sweep --slots 4 -- python train.py --lr {}`
}

func (c *workCmd) Run(ctx context.Context, cl *client.Client) error {
	args, err := c.args()
	switch {
	case err != nil:
		return err
	case c.TaskTimeout < 0:
		return usageError{errors.New("--task-timeout must not be negative")}
	}
	slots, gpus, err := c.slots()
	if err != nil {
		return err
	}
	job, err := c.job(ctx, cl)
	if err != nil {
		return err
	}
	env, err := c.environment(ctx, cl)
	if err != nil {
		return err
	}
	if q, err := cl.Queue(ctx, job); err == nil && q.Pending+q.Running+q.Done+q.Dead == 0 && !q.Draining { // the name may be mistyped
		notef("nsd: job %q has no tasks yet; waiting for nsd submit to add some", c.Job)
	}
	return printed(work.Run(ctx, cl, work.Config{
		Job: job, Slots: slots, GPUs: gpus, LogDir: c.LogDir, TaskTimeout: c.TaskTimeout, UntilEmpty: c.UntilEmpty,
		Args: args, Env: append(env, "NSD_JOB="+c.Job, fmt.Sprint("NSD_JOB_ID=", job)), Stderr: os.Stderr,
	}))
}

// gpuID matches an index or a UUID, as CUDA_VISIBLE_DEVICES takes them.
var gpuID = regexp.MustCompile(`^(\d+|(GPU|MIG)-\S+)$`)

func (c *workCmd) slots() (count int, gpus []string, _ error) {
	if c.GPUs != nil {
		for gpu := range strings.SplitSeq(*c.GPUs, ",") {
			if gpu = strings.TrimSpace(gpu); !gpuID.MatchString(gpu) {
				return 0, nil, usageError{fmt.Errorf("--gpus has %q; list numbers or UUIDs, such as 0,1,2,3", gpu)}
			}
			gpus = append(gpus, gpu)
		}
	}
	switch {
	case c.Slots == nil:
		return max(1, len(gpus)), gpus, nil
	case *c.Slots == 0:
		return 0, nil, usageError{errors.New("--slots must be 1 or more")}
	case gpus != nil && int(*c.Slots) != len(gpus):
		return 0, nil, usageError{errors.New("--gpus has a slot for each GPU, so leave out --slots; for two tasks on a GPU, list it twice")}
	}
	return int(*c.Slots), gpus, nil
}

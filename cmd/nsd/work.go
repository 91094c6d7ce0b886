package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nsd/nsd/internal/launch/gpu"
	"github.com/nsd/nsd/internal/launch/hosts/slurm"
	"github.com/nsd/nsd/internal/launch/work"
)

type workCmd struct {
	poolFlags
	Slots       *uint16       `placeholder:"N" help:"How many tasks to run at once, if each needs one slot. Default: 1, or one for each GPU."`
	GPUs        *string       `name:"gpus" placeholder:"auto|0,1,2,3" help:"Run a task on each of these GPUs, by setting CUDA_VISIBLE_DEVICES. auto is all that the worker may use."`
	LogDir      string        `placeholder:"DIR" help:"Also write each attempt's output to DIR/JOB_ID/TASK.ATTEMPT.out and .err."`
	TaskTimeout time.Duration `placeholder:"D" help:"Fail an attempt that takes longer. Default: no limit."`
	Grace       time.Duration `default:"30s" help:"How long a task that is handed back has between SIGTERM and SIGKILL."`
	IdleTimeout time.Duration `placeholder:"D" help:"Exit after this long with nothing to do. Default: never."`
	UntilEmpty  bool          `help:"Exit once tasks were submitted, and none is left that a worker could run."`
	NewCommand  bool          `help:"Add to the results that another command has made."`
	Persistent  bool          `help:"Start the program once for each slot, and hand it tasks on descriptors 3 and 4, as docs/executor.md describes."`
	Slurm       bool          `help:"Start a worker on each node of this Slurm allocation, with a slot for each of Slurm's tasks."`
	childCommand
}

func (workCmd) Help() string {
	return `A task's payload replaces {} in the arguments and arrives on standard input. For a row of a table,
each value replaces its {column}. {.}, {/}, {//} and {/.} are parts of a path, as in GNU parallel.
The result is standard output or, if the task writes it, the file $NSD_RESULT_FILE. An exit status other
than 0 fails the attempt. A task may run more than once; one result is recorded. No shell is involved:
a value goes into the script of sh -c only if it is a plain word, so write sh -c 'wc "$0"' {}.

SIGTERM stops the running tasks and hands them back. So does a second Ctrl-C; the first lets them finish.

Examples:

	nsd work --job sweep --gpus auto -- python train.py --model {model} --lr {lr}
	nsd work --job sweep --slots 4 -- python train.py --lr {}`
}

func (c *workCmd) Run(ctx context.Context) error {
	args, err := c.args()
	switch {
	case err != nil:
		return err
	case c.TaskTimeout < 0 || c.Grace < 0 || c.IdleTimeout < 0:
		return usageError{errors.New("--task-timeout, --grace and --idle-timeout must not be negative")}
	}
	slots, gpus, err := c.slots()
	if err != nil {
		return err
	}
	if err := checkTTL(c.TTL); err != nil {
		return err
	}
	spec := work.Spec{
		Job: c.Job, TTL: c.TTL, Slots: slots, GPUs: gpus, AllGPUs: c.allGPUs(), Args: args, LogDir: c.LogDir, Persistent: c.Persistent,
		TaskTimeout: c.TaskTimeout, IdleTimeout: c.IdleTimeout, Grace: c.Grace, UntilEmpty: c.UntilEmpty, NewCommand: c.NewCommand,
	}
	if c.Slurm {
		return c.workInSlurm(ctx, spec)
	}
	cl, env, err := c.connect(ctx)
	if err != nil {
		return err
	}
	slurm.HideRanks()
	return printed(work.Run(ctx, spec, work.Local{Client: cl, Env: env, Files: ownFiles}))
}

func (c *workCmd) allGPUs() bool { return valueOf(c.GPUs) == "auto" }

func (c *workCmd) slots() (count int, gpus []string, _ error) {
	if c.GPUs != nil && !c.allGPUs() {
		for name := range strings.SplitSeq(*c.GPUs, ",") {
			if name = strings.TrimSpace(name); !gpu.IsName(name) {
				return 0, nil, usageError{fmt.Errorf("--gpus has %q; give auto, or list numbers or UUIDs, such as 0,1,2,3", name)}
			}
			gpus = append(gpus, name)
		}
	}
	switch {
	case c.Slots == nil:
		return max(1, len(gpus)), gpus, nil
	case *c.Slots == 0:
		return 0, nil, usageError{errors.New("--slots must be 1 or more")}
	case int(*c.Slots) < len(gpus):
		return 0, nil, usageError{errors.New("each GPU comes with a slot, so leave out --slots, or give at least as many")}
	}
	return int(*c.Slots), gpus, nil
}

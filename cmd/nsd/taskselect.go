package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// A taskRange is written as ID or FIRST-LAST.
type taskRange struct{ first, last uint64 }

func parseTaskRange(text string) (r taskRange, _ error) {
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	first, errLow := strconv.ParseUint(low, 10, 64)
	last, errHigh := strconv.ParseUint(high, 10, 64)
	if errLow != nil || errHigh != nil || first > last {
		return r, usageError{fmt.Errorf("%.80q is neither a task's ID nor a range of them, such as 10-20", text)}
	}
	return taskRange{first, last}, nil
}

// taskArgs is embedded by the commands that take a job, and then some of its tasks.
type taskArgs struct {
	queueArg
	Tasks []string `arg:"" optional:"" name:"task" help:"The IDs of tasks, or ranges such as 10-20."`
}

func (a *taskArgs) ranges() (ranges []taskRange, _ error) {
	if a.Name != nil && a.Job != nil { // after --job, the first argument is a task too
		a.Tasks, a.Job = append([]string{cmp.Or(a.Job.name, fmt.Sprint(a.Job.number))}, a.Tasks...), nil
	}
	for _, text := range a.Tasks {
		r, err := parseTaskRange(text)
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}

// forRanges changes tasks a batch at a time, so that no request holds up the cluster, and
// returns how many changed. A range may reach past the job's last task.
func forRanges(ranges []taskRange, verb string, change func(ids []uint64) ([]bool, error)) (total uint64, _ error) {
	for _, r := range ranges {
		for from := r.first; ; from += api.MaxBatch {
			ids := make([]uint64, min(r.last-from, api.MaxBatch-1)+1)
			for i := range ids {
				ids[i] = from + uint64(i)
			}
			outcomes, err := change(ids)
			for _, changed := range outcomes {
				if changed {
					total++
				}
			}
			stoppedAt := from + uint64(len(outcomes))
			if err != nil && (stoppedAt == r.first || !errors.Is(err, api.NotFound)) {
				return total, fmt.Errorf("stopped at task %d, with %d %s: %w", stoppedAt, total, verb, err)
			}
			if err != nil || ids[len(ids)-1] == r.last {
				break
			}
		}
	}
	return total, nil
}

type queueRetryCmd struct{ taskArgs }

func (c *queueRetryCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	ranges, err := c.ranges()
	if err != nil {
		return err
	}
	job, err := c.ProvideJobID(ctx, cl)
	if err != nil {
		return err
	}
	var n uint64
	if ranges == nil {
		n, err = cl.RetryTasks(ctx, job)
	} else {
		n, err = forRanges(ranges, "retried", func(ids []uint64) ([]bool, error) { return cl.RetryEach(ctx, job, ids) })
	}
	if err != nil {
		return err
	}
	if n == 0 && ranges != nil {
		notef("nsd: warning: none of these tasks is dead; to run a done one again, submit it again")
	}
	out.row(api.Retried{Retried: n}, n)
	return nil
}

type queueCancelCmd struct {
	taskArgs
	State api.TaskState `enum:",pending,running,done,dead" default:"" placeholder:"STATE" help:"Only the pending, running, done or dead ones."`
}

func (c *queueCancelCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	ranges, err := c.ranges()
	if err != nil {
		return err
	}
	if ranges == nil && c.State == "" {
		return usageError{errors.New("give the job, and then the IDs of one or more tasks, or --state")}
	}
	job, err := c.ProvideJobID(ctx, cl)
	if err == nil && ranges == nil {
		ranges, err = spanOf(cl.Tasks(ctx, job, c.State))
	}
	if err != nil {
		return err
	}
	n, err := forRanges(ranges, "canceled", func(ids []uint64) ([]bool, error) { return cl.CancelEach(ctx, job, ids, c.State) })
	if err == nil {
		out.row(api.Deleted{Deleted: n}, n)
	}
	return err
}

// spanOf returns ranges that cover the tasks, and few others.
func spanOf(tasks iter.Seq2[api.Task, error]) (ranges []taskRange, _ error) {
	for task, err := range tasks {
		if err != nil {
			return nil, err
		}
		if n := len(ranges); n > 0 && task.Task-ranges[n-1].last < api.MaxBatch {
			ranges[n-1].last = task.Task
		} else {
			ranges = append(ranges, taskRange{task.Task, task.Task})
		}
	}
	return ranges, nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type queueCmd struct {
	connection
	Status queueStatusCmd `cmd:"" help:"Count a job's tasks and workers."`
	List   queueListCmd   `cmd:"" help:"List its tasks."`
	Drain  queueDrainCmd  `cmd:"" help:"Let running tasks finish, and then make the workers exit."`
	Resume queueResumeCmd `cmd:"" help:"End a drain."`
	Retry  queueRetryCmd  `cmd:"" help:"Make dead tasks pending again, and print their number."`
	Cancel queueCancelCmd `cmd:"" help:"Remove tasks in any state, and print their number."`
	Clean  queueCleanCmd  `cmd:"" help:"Free the tasks that are done, with their results, and print their number."`
}

func (queueCmd) Help() string {
	return `Give the job as JOB, which is an ID if it is all digits, or as --job NAME.

Examples:

	nsd queue status sweep
	nsd queue list sweep --state dead
	nsd queue retry sweep 3
	nsd queue cancel sweep 17 20-29
	nsd queue cancel sweep --state pending`
}

// queueArg takes the job either way, since submit, work and results use --job.
type queueArg struct {
	Job  *jobRef `arg:"" optional:"" help:"A job's ID or name."`
	Name *string `name:"job" placeholder:"NAME" help:"The job's name, in place of JOB."`
}

// ProvideJobID is called by kong, as that of [jobArg] is.
func (a queueArg) ProvideJobID(ctx context.Context, cl *client.Client) (uint32, error) {
	switch {
	case (a.Job == nil) == (a.Name == nil):
		return 0, usageError{errors.New("give the job once, as JOB or as --job NAME")}
	case a.Job != nil:
		return a.Job.id(ctx, cl)
	}
	job, err := cl.JobByName(ctx, *a.Name)
	return job.Job, err
}

// queue prints what a call returned, unless that failed.
func (p *printer) queue(q api.Queue, err error) error {
	if err != nil {
		return err
	}
	rows := []string{
		tabbed("pending", q.Pending), tabbed("running", q.Running), tabbed("done", q.Done), tabbed("dead", q.Dead),
		tabbed("idle_workers", q.IdleWorkers), tabbed("busy_workers", q.BusyWorkers), tabbed("draining", q.Draining),
	}
	if q.Unrunnable != nil {
		rows = append(rows, tabbed("unrunnable", fmt.Sprintf("%d: %v", q.Unrunnable.Tasks, q.Unrunnable)))
	}
	p.text(q, aligned(rows))
	return nil
}

type queueStatusCmd struct{ queueArg }

func (c *queueStatusCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	return out.queue(cl.Queue(ctx, job))
}

type queueDrainCmd struct{ queueArg }

func (c *queueDrainCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	return out.queue(cl.Drain(ctx, job))
}

type queueResumeCmd struct{ queueArg }

func (c *queueResumeCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	return out.queue(cl.Resume(ctx, job))
}

type queueListCmd struct {
	queueArg
	State string `enum:",pending,running,done,dead" default:"" placeholder:"STATE" help:"Only the pending, running, done or dead ones."`
}

func (c *queueListCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	return taskRows.printAll(out, cl.Tasks(ctx, job, api.TaskState(c.State)))
}

var taskRows = layout[api.Task]{"TASK STATE ATTEMPT MEMBER PAYLOAD MESSAGE", taskFields}

func taskFields(t api.Task) []any {
	message := "-"
	if t.Message != "" {
		message = strconv.Quote(t.Message)
	}
	return []any{t.Task, t.State, t.Attempt, cmp.Or(t.Member, "-"), quoted(t.Payload), message}
}

type queueCleanCmd struct {
	queueArg
	State string `enum:"done,dead" default:"done" placeholder:"STATE" help:"Free the done or the dead ones. Default: ${default}."`
}

func (c *queueCleanCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	n, err := cl.DeleteTasks(ctx, job, api.TaskState(c.State))
	if err == nil {
		out.row(api.Deleted{Deleted: n}, n)
	}
	return err
}

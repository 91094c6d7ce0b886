package main

import (
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type jobCmd struct {
	connection
	Create jobCreateCmd `cmd:"" help:"Print the ID of a new job, or of the one that has the name."`
	Get    jobGetCmd    `cmd:"" help:"Show one job."`
	List   jobListCmd   `cmd:"" help:"List all jobs, or those under one."`
	Peers  jobPeersCmd  `cmd:"" help:"List the process name of each vpid that a job has reserved."`
	Delete jobDeleteCmd `cmd:"" help:"Delete a job and free its name. Its ID is never used again."`

	Hosts    jobHostsCmd    `cmd:"" help:"List the host of each rank."`
	Barriers jobBarriersCmd `cmd:"" help:"List the barriers that are not released, and who is missing."`
	Reform   jobReformCmd   `cmd:"" help:"Open the next generation, for which the members register again."`
	Abort    jobAbortCmd    `cmd:"" help:"Fail a job for good."`

	Show    jobShowCmd    `cmd:"" help:"Tell what a job ran, where, how it went, and where its logs are."`
	Events  jobEventsCmd  `cmd:"" help:"Print what happened to a job, with each failure's output."`
	Wait    jobWaitCmd    `cmd:"" help:"Wait for a job to end, and exit with 1 if it failed."`
	Cancel  jobCancelCmd  `cmd:"" help:"Stop a job and its running tasks. Results stay."`
	Exclude jobExcludeCmd `cmd:"" help:"Put a member or a host out of a job."`
	Prune   jobPruneCmd   `cmd:"" help:"Delete the jobs that have long been idle."`
}

func (jobCmd) Help() string {
	return `A JOB of digits is an ID, and any other is a name. Write name:7 for the name 7.

Examples:

	nsd job create train --role worker=2:3
	nsd job create eval --parent train
	nsd job list --descendants-of train
	nsd job events train --follow
	nsd job delete eval`
}

var jobRows = layout[api.Job]{
	"JOB CELL PARENT ROOT VPIDS STATE GENERATION ALIVE NAME",
	func(j api.Job) []any {
		return []any{j.Job, j.Cell, orDash(j.Parent), j.Root, j.NextVpid, j.State, j.Generation, j.Alive, j.Name}
	},
}

type jobGetCmd struct {
	jobArg
	staleFlag
}

func (c *jobGetCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	job, err := c.Job.get(ctx, cl, c.options()...)
	return jobRows.print(out, job, err)
}

type jobListCmd struct {
	ChildrenOf    *jobRef       `xor:"under" placeholder:"JOB" help:"Only the children of this job."`
	DescendantsOf *jobRef       `xor:"under" placeholder:"JOB" help:"Only its children, their children, and so on."`
	State         *api.JobState `placeholder:"STATE" help:"Only those that are open, forming, ready, degraded, finished or failed."`
	Label         *string       `placeholder:"NAME" help:"Only those that were made with this name."`
	staleFlag
}

func (c *jobListCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	options := withOption(withOption(c.options(), client.WithState, c.State), client.WithLabel, c.Label)
	ancestor, under := c.ChildrenOf, cl.Children
	if ancestor == nil {
		ancestor, under = c.DescendantsOf, cl.Descendants
	}
	if ancestor == nil {
		return jobRows.printAll(out, cl.Jobs(ctx, options...))
	}
	id, err := ancestor.id(ctx, cl, c.options()...)
	if err != nil {
		return err
	}
	return jobRows.printAll(out, under(ctx, id, options...))
}

type jobPeersCmd struct {
	jobArg
	staleFlag
}

func (c *jobPeersCmd) Run(ctx context.Context, cl *client.Client, out *printer, id jobID) error {
	for name, err := range cl.Peers(ctx, id, c.options()...) {
		if err != nil {
			return err
		}
		out.row(api.Peer{Name: name}, name)
	}
	return nil
}

type jobDeleteCmd struct {
	jobArg
	Force bool `help:"Delete it even if it has live members."`
}

func (c *jobDeleteCmd) Run(ctx context.Context, cl *client.Client, out *printer, id jobID) error {
	if err := cl.DeleteJob(ctx, id, c.Force); err != nil {
		return err
	}
	out.text(api.Empty{}, "")
	return nil
}

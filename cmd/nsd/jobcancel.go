package main

import (
	"context"
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type jobCancelCmd struct{ jobArg }

func (c *jobCancelCmd) Run(ctx context.Context, cl *client.Client, out *printer, id jobID) error {
	job, err := cl.CancelJob(ctx, id)
	if err == nil && !job.Canceled {
		notef("job %d had already %s", id, job.State)
	}
	return jobRows.print(out, job, err)
}

type jobExcludeCmd struct {
	jobArg
	Name string `arg:"" help:"A member's ID, or a host."`
	Undo bool   `help:"Let it join again."`
}

func (jobExcludeCmd) Help() string {
	return `Its launcher exits with 1. If it had a rank, the others re-form, and no restart is spent.

Examples:

	nsd job exclude train gpu17
	nsd job exclude train gpu17 --undo`
}

func (c *jobExcludeCmd) Run(ctx context.Context, cl *client.Client, out *printer, job api.Job) error {
	// A mistyped name would otherwise pass for a node that was dealt with.
	listed, present := slices.Contains(job.Excluded, c.Name), false
	for m, err := range cl.Members(ctx, job.Job) {
		if err != nil {
			return err
		}
		present = present || m.ID == c.Name || m.Host == c.Name
	}
	job, err := cl.Exclude(ctx, api.Exclude{Job: job.Job, Name: c.Name, Undo: c.Undo})
	switch {
	case err != nil:
	case c.Undo && !listed:
		notef("%q was not excluded", c.Name)
	case !c.Undo && !listed && !present:
		notef("no member has the ID or host %q now; it is kept out all the same", c.Name)
	}
	return jobRows.print(out, job, err)
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/jobstate"
	"github.com/nsd/nsd/internal/launch/run"
)

type jobWaitCmd struct{ jobArg }

func (jobWaitCmd) Help() string {
	return `It exits with 0 if the job finished, and with 1 if it failed, was canceled, or has lost all its launchers.
On a sweep it waits until no task is pending or running, and exits with 1 if one is dead.`
}

func (c *jobWaitCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	job, err := c.Job.get(ctx, cl)
	if err == nil && job.State == api.Open { // it has no ranks, and never finishes
		if err := awaitQueue(ctx, cl, job.Job); err != nil {
			return err
		}
		job, err = cl.Job(ctx, job.Job)
	}
	if err == nil {
		job, err = awaitEnd(ctx, cl, job)
	}
	if err != nil {
		return err
	}
	if out.text(job, ""); job.State == api.Failed {
		return fmt.Errorf("job %d failed: %s", job.Job, printable(run.WhyFailed(ctx, cl, job)))
	}
	return nil
}

// awaitEnd returns the job once it is closed, or an error if it is abandoned.
func awaitEnd(ctx context.Context, cl *client.Client, job api.Job) (_ api.Job, err error) {
	for err == nil && job.State != api.Open && !job.State.Closed() {
		if gone, err := isAbandoned(ctx, cl, job); err != nil || gone {
			return job, cmp.Or(err, fmt.Errorf("job %d is abandoned: its launchers are gone; start them again, or end it with nsd job cancel", job.Job))
		}
		wait := time.Minute
		if job.State != api.Ready { // then the epoch does not rise when the last member goes
			wait = min(wait, time.Duration(job.TTLMs)*time.Millisecond/4)
		}
		job, err = cl.Job(ctx, job.Job, client.After(job.Epoch), client.Wait(wait))
	}
	return job, err
}

func isAbandoned(ctx context.Context, cl *client.Client, job api.Job) (bool, error) {
	if !jobstate.Deserted(job) {
		return false, nil
	}
	var last time.Time
	for e, err := range cl.Events(ctx, job.Job) {
		if err != nil {
			return false, err
		}
		last = e.At
	}
	return jobstate.Abandoned(job, time.Since(last)), nil
}

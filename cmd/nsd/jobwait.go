package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/run"
)

type jobWaitCmd struct{ jobArg }

func (jobWaitCmd) Help() string {
	return `It exits with 0 if the job finished, and with 1 if it failed or was canceled.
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
	for err == nil && job.State != api.Open && !job.State.Closed() {
		job, err = cl.Job(ctx, job.Job, client.After(job.Epoch), client.Wait(time.Minute))
	}
	if err != nil {
		return err
	}
	if out.text(job, ""); job.State == api.Failed {
		return fmt.Errorf("job %d failed: %s", job.Job, printable(run.WhyFailed(ctx, cl, job)))
	}
	return nil
}

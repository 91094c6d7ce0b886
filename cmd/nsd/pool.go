package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/run"
)

// poolFlags is embedded by the commands that create their job if it is missing.
type poolFlags struct {
	Job string         `required:"" placeholder:"NAME" help:"The job's name. It is created if it is missing."`
	TTL *time.Duration `placeholder:"30s" help:"How long a worker may be silent. It counts only if the job is created."`
}

func (f poolFlags) job(ctx context.Context, cl *client.Client) (uint32, error) {
	if err := checkTTL(f.TTL); err != nil {
		return 0, err
	}
	job, err := cl.CreateJob(ctx, api.CreateJob{Name: &f.Job, TTLMs: optionalMs(f.TTL)})
	if errors.Is(err, api.Conflict) { // it exists, with another ttl
		job, err = cl.JobByName(ctx, f.Job)
	}
	if err == nil && job.State.Closed() {
		err = fmt.Errorf("job %q has %s; use another name, or delete the job", f.Job, job.State)
	}
	if err == nil {
		err = run.RefuseLaunched(ctx, cl, job)
	}
	return job.Job, err
}

func checkTTL(ttl *time.Duration) error {
	if ttl != nil && (ttl.Milliseconds() < api.MinTTLMs || ttl.Milliseconds() > api.MaxPeriodMs) {
		return usageError{fmt.Errorf("--ttl must be from %dms to %dh", api.MinTTLMs, api.MaxPeriodMs/time.Hour.Milliseconds())}
	}
	return nil
}

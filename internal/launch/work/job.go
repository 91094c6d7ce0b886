package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
)

// OpenJob returns the ID of a sweep's job, which it creates if that is missing. ttl may be nil.
func OpenJob(ctx context.Context, cl *client.Client, name string, ttl *time.Duration) (uint32, error) {
	op := api.CreateJob{Name: &name}
	if ttl != nil {
		op.TTLMs = new(ttl.Milliseconds())
	}
	job, err := cl.CreateJob(ctx, op)
	if errors.Is(err, api.Conflict) { // it exists, with another ttl
		job, err = cl.JobByName(ctx, name)
	}
	switch {
	case err != nil:
		return 0, err
	case job.State.Closed():
		return 0, fmt.Errorf("job %q has %s; use another name, or delete the job", name, job.State)
	}
	return job.Job, RefuseLaunched(ctx, cl, job)
}

// RefuseLaunched keeps away from a launcher's job: no task of it would run, and a worker would take a node's rank.
func RefuseLaunched(ctx context.Context, cl *client.Client, job api.Job) error {
	if len(job.Roles) == 0 {
		return nil
	}
	for _, prefix := range []string{launch.CommandKey, launch.LaunchedKey, "torchrun/"} {
		for _, err := range cl.JobMeta(job.Job).List(ctx, prefix) {
			return cmp.Or(err, fmt.Errorf("the name %q holds a job of nsd run, mpiexec or torchrun; use another name for the sweep", job.Name))
		}
	}
	return nil
}

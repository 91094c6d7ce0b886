package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/mpi"
)

// CleanUpMPI removes what lost launchers have left of a job's generations up to last,
// which must be over: it deletes their published names, and fails their spawned jobs.
func CleanUpMPI(ctx context.Context, cl *client.Client, job uint32, last uint64) error {
	return cmp.Or(mpi.DeleteNames(ctx, cl, job, last), abortSpawnedJobs(ctx, cl, job, last))
}

func abortSpawnedJobs(ctx context.Context, cl *client.Client, parent uint32, last uint64) error {
	for child, err := range cl.Children(ctx, parent) {
		if err != nil {
			return err
		}
		generation, spawned := spawnedIn(child)
		if !spawned || generation > last || child.State.Closed() {
			continue
		}
		if _, err := cl.Abort(ctx, child.Job, parentEnded(parent, generation)); err != nil {
			return err
		}
	}
	return nil
}

// spawnedIn returns the generation of its parent that has spawned a job. Users make child jobs too.
func spawnedIn(child api.Job) (generation uint64, spawned bool) {
	var parent, node, count uint32
	_, err := fmt.Sscanf(child.Name, spawnedJobName, &parent, &generation, &node, &count)
	return generation, err == nil && parent == *child.Parent
}

func parentEnded(parent uint32, generation uint64) string {
	return fmt.Sprintf("generation %d of its parent, job %d, has ended", generation, parent)
}

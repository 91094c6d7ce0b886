package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// CleanUp removes what lost launchers have left of a job's generations up to last,
// which must be over: it deletes their published names, and fails their spawned jobs.
func CleanUp(ctx context.Context, cl *client.Client, job uint32, last uint64) error {
	return cmp.Or(deleteNames(ctx, cl, job, last), abortSpawnedJobs(ctx, cl, job, last))
}

func deleteNames(ctx context.Context, cl *client.Client, job uint32, last uint64) error {
	for stored, err := range cl.Meta().List(ctx, namePrefix) {
		if p, valid := decodePublication(stored); valid && p.Job == job && p.Generation <= last {
			// Every launcher does this at once, and a read spares the log what another has done.
			if _, err = cl.Meta().Get(ctx, stored.Key); err == nil {
				err = deleteName(ctx, cl, stored.Key, p)
			}
		}
		if err != nil && !errors.Is(err, api.NotFound) && !errors.Is(err, ErrNameNotFound) {
			return err
		}
	}
	return nil
}

func abortSpawnedJobs(ctx context.Context, cl *client.Client, parent uint32, last uint64) error {
	for child, err := range cl.Children(ctx, parent) {
		if generation, spawned := spawnedIn(child); spawned && generation <= last && !child.State.Closed() {
			_, err = cl.Abort(ctx, child.Job, parentEnded(parent, generation))
		}
		if err != nil {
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

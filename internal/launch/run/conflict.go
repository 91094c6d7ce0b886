package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch"
)

// refuseSweep keeps a mistyped name from moving away from a sweep's results.
func (j *job) refuseSweep(ctx context.Context) error {
	holder, err := j.client.JobByName(ctx, j.spec.Job)
	if err == nil && len(holder.Roles) == 0 {
		var q api.Queue
		if q, err = j.client.Queue(ctx, holder.Job); q.Pending+q.Running+q.Done+q.Dead > 0 || q.IdleWorkers > 0 {
			return fmt.Errorf("the name %q holds a sweep; use another name, or free this one with nsd job delete", j.spec.Job)
		}
	}
	if errors.Is(err, api.NotFound) {
		return nil
	}
	return err
}

// commandDigest stands for what a node runs. A command line may hold a secret, and is not stored.
func (s Spec) commandDigest() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(s.Args, "\x00"))))
}

// compareCommand returns an error if the job's first node has another command.
func (m *member) compareCommand(ctx context.Context) error {
	j, keys, digest := m.job, m.job.keys(), m.command
	first, err := launch.UntilAnswered(ctx, j.notef, func() (api.Meta, error) {
		if _, err := keys.Create(ctx, launch.CommandKey, []byte(digest+" "+j.self.id)); !errors.Is(err, api.PreconditionFailed) {
			return api.Meta{}, err
		}
		return keys.Get(ctx, launch.CommandKey)
	})
	theirs, id, found := strings.Cut(string(first.Value), " ")
	if err != nil || !found || theirs == digest { // a full quota must not keep a job from running
		return nil
	}
	return fmt.Errorf("this node's command differs from that of the first node of job %q, %q", j.spec.Job, id)
}

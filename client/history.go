package client

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/nsd/nsd/api"
)

// Events lists in order the events that a job has kept. With [After] it starts after
// that seq, and with [Wait] it waits until there is such an event or the job is closed.
func (c *Client) Events(ctx context.Context, job uint32, opts ...Option) iter.Seq2[api.Event, error] {
	return list[api.Event](ctx, c, jobPath(job, "events"), nil, opts)
}

// AddOutput adds a failure event to a generation that has failed.
func (c *Client) AddOutput(ctx context.Context, op api.AddOutput) error {
	_, err := write[api.Empty](ctx, c, op)
	return err
}

// AbortWith is [Client.Abort] with the failure that caused it.
func (c *Client) AbortWith(ctx context.Context, op api.Abort) (api.Job, error) {
	return write[api.Job](ctx, c, op)
}

// CancelJob fails a job, and stops its running tasks. Their results so far stay.
func (c *Client) CancelJob(ctx context.Context, job uint32) (api.Job, error) {
	return write[api.Job](ctx, c, api.CancelJob{Job: job})
}

// Exclude puts a member ID or a host out of a job, or lets it back in.
func (c *Client) Exclude(ctx context.Context, op api.Exclude) (api.Job, error) {
	return write[api.Job](ctx, c, op)
}

// WithState narrows [Client.Jobs] to those in a state.
func WithState(state api.JobState) Option { return param("state", string(state)) }

// WithLabel narrows [Client.Jobs] to those that were made with that name.
func WithLabel(label string) Option { return param("label", label) }

// OnlyActive narrows [Client.Jobs] to those that are not closed, and have a live
// member or an unfinished task.
func OnlyActive() Option { return param("active", "true") }

// NewestFirst makes [Client.Jobs] list the highest ID first.
func NewestFirst() Option { return param("order", "newest") }

// PruneConfig says which jobs [Client.PruneJobs] deletes; see [api.PruneJobs].
type PruneConfig struct {
	OlderThan time.Duration // the least idle time; 0 takes every idle job
	WithTasks bool          // also delete jobs that hold tasks, with their results
	DryRun    bool          // yield the IDs, and delete nothing
}

// PruneJobs deletes idle jobs as the caller ranges, and yields their IDs, newest first.
func (c *Client) PruneJobs(ctx context.Context, cfg PruneConfig) iter.Seq2[uint32, error] {
	return func(yield func(uint32, error) bool) {
		op := api.PruneJobs{OlderThanMs: new(cfg.OlderThan.Milliseconds()), WithTasks: cfg.WithTasks, DryRun: cfg.DryRun}
		goes := map[uint32]bool{}
		for {
			part, err := write[api.Pruned](ctx, c, op)
			for _, id := range part.Jobs {
				if goes[id] = true; slices.Contains(part.Parents, id) {
					if goes[id], err = c.allChildrenIn(ctx, id, goes); err != nil {
						break
					}
				}
				if goes[id] && !yield(id, nil) {
					return
				}
			}
			if err != nil {
				yield(0, err)
			}
			if op.From = part.Next; err != nil || op.From == nil {
				return
			}
		}
	}
}

func (c *Client) allChildrenIn(ctx context.Context, parent uint32, set map[uint32]bool) (bool, error) {
	for child, err := range c.Children(ctx, parent) {
		if err != nil || !set[child.Job] {
			return false, err
		}
	}
	return true, nil
}

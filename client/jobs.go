package client

import (
	"context"
	"fmt"
	"iter"
	"net/url"

	"github.com/nsd/nsd/api"
)

func jobPath(job uint32, segments ...string) string {
	path := fmt.Sprintf("/v1/jobs/%d", job)
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// CreateJob returns a new job, or the one that has the name.
func (c *Client) CreateJob(ctx context.Context, job api.CreateJob) (api.Job, error) {
	return write[api.Job](ctx, c, job)
}

// Job returns a job, or [api.NotFound]. With [After] and [Wait] it waits for a
// higher epoch.
func (c *Client) Job(ctx context.Context, id uint32, opts ...Option) (api.Job, error) {
	return get[api.Job](ctx, c, jobPath(id), nil, opts)
}

// JobByName returns the job that has the name, or [api.NotFound].
func (c *Client) JobByName(ctx context.Context, name string, opts ...Option) (api.Job, error) {
	if err := api.CheckName("name", name); err != nil {
		return api.Job{}, err
	}
	for job, err := range list[api.Job](ctx, c, "/v1/jobs", url.Values{"name": {name}}, opts) {
		return job, err
	}
	return api.Job{}, api.NotFound.Errorf("no job has the name %q", name)
}

// Jobs lists all jobs in order.
func (c *Client) Jobs(ctx context.Context, opts ...Option) iter.Seq2[api.Job, error] {
	return list[api.Job](ctx, c, "/v1/jobs", nil, opts)
}

// Children lists the jobs whose parent is id, in order.
func (c *Client) Children(ctx context.Context, id uint32, opts ...Option) iter.Seq2[api.Job, error] {
	return list[api.Job](ctx, c, "/v1/jobs", url.Values{"children_of": {fmt.Sprint(id)}}, opts)
}

// Descendants lists all jobs below id, in order.
func (c *Client) Descendants(ctx context.Context, id uint32, opts ...Option) iter.Seq2[api.Job, error] {
	return list[api.Job](ctx, c, "/v1/jobs", url.Values{"descendants_of": {fmt.Sprint(id)}}, opts)
}

// DeleteJob frees a job's name and all that it holds. It is an [api.Conflict]
// while the job has children or, without force, live members.
func (c *Client) DeleteJob(ctx context.Context, id uint32, force bool) error {
	_, err := write[api.Empty](ctx, c, api.DeleteJob{Job: id, Force: force})
	return err
}

// ReserveVpids returns count consecutive vpids of a job that nobody else has.
func (c *Client) ReserveVpids(ctx context.Context, job, count uint32) (api.VpidRange, error) {
	return write[api.VpidRange](ctx, c, api.ReserveVpids{Job: job, Count: count})
}

// Peers lists the process name of every vpid that a job has reserved.
func (c *Client) Peers(ctx context.Context, job uint32, opts ...Option) iter.Seq2[api.ProcessName, error] {
	return func(yield func(api.ProcessName, error) bool) {
		for peer, err := range list[api.Peer](ctx, c, jobPath(job, "peers"), nil, opts) {
			if !yield(peer.Name, err) {
				return
			}
		}
	}
}

// NewName makes a job and returns the name of its first process.
func (c *Client) NewName(ctx context.Context) (api.ProcessName, error) {
	process, err := write[api.Process](ctx, c, api.CreateName{})
	return process.Name, err
}

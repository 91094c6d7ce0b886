package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/nsd/nsd/api"
)

// JoinGroup puts a live member into a group. Joining twice counts once.
func (c *Client) JoinGroup(ctx context.Context, op api.JoinGroup) (api.Group, error) {
	return write[api.Group](ctx, c, op)
}

// LeaveGroup takes a member out of a group, if it is in it.
func (c *Client) LeaveGroup(ctx context.Context, op api.LeaveGroup) (api.Group, error) {
	return write[api.Group](ctx, c, op)
}

// Group returns a group, which is empty if nobody ever joined it. With [Wait] it
// waits for the first drain, or for more drains than [After] gives.
func (c *Client) Group(ctx context.Context, job uint32, group string, opts ...Option) (api.Group, error) {
	if err := api.CheckName("group", group); err != nil {
		return api.Group{}, err
	}
	return get[api.Group](ctx, c, jobPath(job, "groups", group), nil, opts)
}

// GroupMembers lists the members of a group by ID.
func (c *Client) GroupMembers(ctx context.Context, job uint32, group string, opts ...Option) iter.Seq2[api.Member, error] {
	if err := api.CheckName("group", group); err != nil {
		return func(yield func(api.Member, error) bool) { yield(api.Member{}, err) }
	}
	return list[api.Member](ctx, c, jobPath(job, "groups", group, "members"), nil, opts)
}

// Arrive brings a ranked member to a barrier, and says how that stands. With
// [Wait] it waits for the release. See [Session.Barrier] too.
func (c *Client) Arrive(ctx context.Context, op api.Arrive, opts ...Option) (api.Barrier, error) {
	to := route{http.MethodPost, jobPath(op.Job, "barriers", op.Name), []string{"job", "name"}}
	return writeAlone[api.Barrier](ctx, c, op, to, opts)
}

// DeleteBarrier makes a barrier's name ready for another use.
func (c *Client) DeleteBarrier(ctx context.Context, job uint32, name string) error {
	_, err := write[api.Empty](ctx, c, api.DeleteBarrier{Job: job, Name: name})
	return err
}

// OpenBarriers lists, by name, the barriers at which some members wait for others.
func (c *Client) OpenBarriers(ctx context.Context, job uint32, opts ...Option) iter.Seq2[api.OpenBarrier, error] {
	return list[api.OpenBarrier](ctx, c, jobPath(job, "barriers"), nil, opts)
}

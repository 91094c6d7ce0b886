package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
)

// Limits returns the highest ID that each space may hand out.
func (c *Client) Limits(ctx context.Context, opts ...Option) (api.Limits, error) {
	return get[api.Limits](ctx, c, "/v1/limits", nil, opts)
}

// SetLimits changes the limits that are not nil, and returns them all.
func (c *Client) SetLimits(ctx context.Context, limits api.SetLimits) (api.Limits, error) {
	return write[api.Limits](ctx, c, limits)
}

// Status returns one server's own view of the cluster: that of the first in
// [Config.Addrs], if it answers. It needs no quorum.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return fetch[api.Status](ctx, c, request{method: http.MethodGet, path: statusPath, local: true})
}

// Health reports on every server. It needs no quorum.
func (c *Client) Health(ctx context.Context) (api.Health, error) {
	return fetch[api.Health](ctx, c, request{method: http.MethodGet, path: "/v1/cluster"})
}

// RemoveServer takes a server out of the cluster. If the reply is lost, the
// retry finds the server gone, and may say [api.NotFound].
func (c *Client) RemoveServer(ctx context.Context, id string) error {
	if err := api.CheckName("id", id); err != nil {
		return err
	}
	_, err := fetch[api.Empty](ctx, c, request{
		method: http.MethodDelete, path: "/v1/cluster/servers/" + url.PathEscape(id), writes: true, slow: true,
	})
	return err
}

// Transfer makes the server id the leader or, if id is empty, the one that is
// best placed. It returns the new leader's ID.
func (c *Client) Transfer(ctx context.Context, id string) (leader string, err error) {
	body, err := json.Marshal(api.Transfer{ID: id})
	if err != nil {
		return "", api.BadRequest.Errorf("id %q is not valid UTF-8", id)
	}
	reply, err := fetch[api.Leadership](ctx, c, request{
		method: http.MethodPost, path: "/v1/cluster/transfer", body: body, writes: true, slow: true,
	})
	return reply.Leader, err
}

// Upgrade raises the cluster's format to the highest that its servers read, and
// returns it. It is [api.Conflict] while one of them is older or does not answer.
// It cannot be undone: older releases can no longer run in the cluster.
func (c *Client) Upgrade(ctx context.Context) (format int, err error) {
	reply, err := fetch[api.Upgraded](ctx, c, request{method: http.MethodPost, path: "/v1/cluster/upgrade", writes: true, slow: true})
	return reply.Format, err
}

// Verify compares the hashes of all servers' states at one index of the log.
func (c *Client) Verify(ctx context.Context) (api.Verification, error) {
	return fetch[api.Verification](ctx, c, request{method: http.MethodPost, path: "/v1/cluster/verify", slow: true})
}

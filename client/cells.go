package client

import (
	"context"
	"fmt"
	"iter"

	"github.com/nsd/nsd/api"
)

// CreateCell returns the cell of a site and resource, which is new if the pair
// is.
func (c *Client) CreateCell(ctx context.Context, site, resource string) (api.Cell, error) {
	return write[api.Cell](ctx, c, api.CreateCell{Site: site, Resource: resource})
}

// Cell returns a cell, or [api.NotFound].
func (c *Client) Cell(ctx context.Context, id uint32, opts ...Option) (api.Cell, error) {
	return get[api.Cell](ctx, c, fmt.Sprintf("/v1/cells/%d", id), nil, opts)
}

// Cells lists all cells in order.
func (c *Client) Cells(ctx context.Context, opts ...Option) iter.Seq2[api.Cell, error] {
	return list[api.Cell](ctx, c, "/v1/cells", nil, opts)
}

// AddNodes returns the IDs of machines in a cell, in the order of names. It adds
// all of the new ones or none, so the names must fit in one request of 1 MiB.
func (c *Client) AddNodes(ctx context.Context, cell uint32, names []string) ([]uint32, error) {
	if names == nil {
		names = []string{}
	}
	ids, err := write[api.NodeIDs](ctx, c, api.AddNodes{Cell: cell, Names: names})
	return ids.Nodes, err
}

// Node returns a machine of a cell, or [api.NotFound].
func (c *Client) Node(ctx context.Context, cell, node uint32, opts ...Option) (api.Node, error) {
	return get[api.Node](ctx, c, fmt.Sprintf("/v1/cells/%d/nodes/%d", cell, node), nil, opts)
}

// Nodes lists the machines of a cell in order.
func (c *Client) Nodes(ctx context.Context, cell uint32, opts ...Option) iter.Seq2[api.Node, error] {
	return list[api.Node](ctx, c, fmt.Sprintf("/v1/cells/%d/nodes", cell), nil, opts)
}

package main

import (
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type cellCmd struct {
	connection
	Create   cellCreateCmd   `cmd:"" help:"Print the ID of a site and resource, creating a cell if the pair is new."`
	Get      cellGetCmd      `cmd:"" help:"Show one cell."`
	List     cellListCmd     `cmd:"" help:"List all cells."`
	AddNodes cellAddNodesCmd `cmd:"" help:"Print the ID of each machine in a cell, adding the new ones, all or none."`
	Node     cellNodeCmd     `cmd:"" help:"Print the name of one machine of a cell."`
	Nodes    cellNodesCmd    `cmd:"" help:"List the machines of a cell."`
}

func (cellCmd) Help() string {
	return `Examples:

	CELL=$(nsd cell create lab rack1)
	nsd cell add-nodes $CELL node1 node2
	nsd cell add-nodes $CELL --from hosts.txt
	nsd cell nodes $CELL`
}

var cellRows = layout[api.Cell]{
	"CELL SITE RESOURCE",
	func(c api.Cell) []any { return []any{c.Cell, c.Site, c.Resource} },
}

var nodeRows = layout[api.Node]{
	"NODE NAME",
	func(n api.Node) []any { return []any{n.Node, n.Name} },
}

type cellArg struct {
	Cell uint32 `arg:"" help:"The cell's ID."`
}

type cellCreateCmd struct {
	Site     string `arg:"" help:"Where the machines are."`
	Resource string `arg:"" help:"Which machines of the site they are."`
}

func (c *cellCreateCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	cell, err := cl.CreateCell(ctx, c.Site, c.Resource)
	if err != nil {
		return err
	}
	out.row(cell, cell.Cell)
	return nil
}

type cellGetCmd struct {
	cellArg
	staleFlag
}

func (c *cellGetCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	cell, err := cl.Cell(ctx, c.Cell, c.options()...)
	return cellRows.print(out, cell, err)
}

type cellListCmd struct{ staleFlag }

func (c *cellListCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	return cellRows.printAll(out, cl.Cells(ctx, c.options()...))
}

type cellAddNodesCmd struct {
	cellArg
	nameList
}

func (c *cellAddNodesCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	names, err := c.read()
	if err != nil {
		return err
	}
	ids, err := cl.AddNodes(ctx, c.Cell, names)
	if err != nil {
		return err
	}
	for i, id := range ids {
		out.row(api.Node{Node: id, Name: names[i]}, id)
	}
	return nil
}

type cellNodeCmd struct {
	cellArg
	Node uint32 `arg:"" help:"The machine's ID."`
	staleFlag
}

func (c *cellNodeCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	node, err := cl.Node(ctx, c.Cell, c.Node, c.options()...)
	if err != nil {
		return err
	}
	out.row(node, node.Name)
	return nil
}

type cellNodesCmd struct {
	cellArg
	staleFlag
}

func (c *cellNodesCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	return nodeRows.printAll(out, cl.Nodes(ctx, c.Cell, c.options()...))
}

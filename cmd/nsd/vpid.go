package main

import (
	"context"

	"github.com/nsd/nsd/client"
)

type vpidCmd struct {
	connection
	Reserve vpidReserveCmd `cmd:"" help:"Reserve consecutive vpids of a job, and print the first."`
}

type vpidReserveCmd struct {
	jobArg
	Count uint32 `arg:"" help:"How many vpids."`
}

func (vpidReserveCmd) Help() string {
	return `Example:

	FIRST=$(nsd vpid reserve train 16)`
}

func (c *vpidReserveCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	vpids, err := cl.ReserveVpids(ctx, job, c.Count)
	if err != nil {
		return err
	}
	out.row(vpids, vpids.Start)
	return nil
}

package main

import (
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type nameCmd struct {
	connection
	New nameNewCmd `cmd:"" help:"Create a job with one vpid, and print that process's name."`
}

type nameNewCmd struct{}

func (nameNewCmd) Help() string {
	return `A process name is cell.job.vpid, such as 0.3.0.

Example:

	ME=$(nsd name new)`
}

func (nameNewCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	name, err := cl.NewName(ctx)
	if err != nil {
		return err
	}
	out.row(api.Process{Name: name, Cell: name.Cell, Job: name.Job, Vpid: name.Vpid}, name)
	return nil
}

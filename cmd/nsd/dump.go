package main

import (
	"context"
	"errors"

	"github.com/nsd/nsd"
)

type dumpCmd struct {
	connection
	staleFlag
	Kind    string  `arg:"" optional:"" enum:"all,cells,jobs,tags,types,members,meta,tasks,locks" default:"all" help:"One of ${enum}."`
	DataDir *string `placeholder:"DIR" help:"Read this folder of a stopped server, instead of asking the cluster."`
	Before  uint64  `placeholder:"INDEX" help:"With --data-dir, leave out this log entry and all later ones."`
}

func (dumpCmd) Help() string {
	return `The dump is one consistent view of one namespace, in Open MPI's layout. all is cells, jobs, tags and types.

Examples:

	nsd dump tags
	nsd dump --data-dir nsd-data/a --namespace vision`
}

func (c *dumpCmd) Run(ctx context.Context, out *printer) error {
	if c.JSON {
		return usageError{errors.New("a dump is text only; for JSON use a list, such as nsd tag list --json")}
	}
	kind := c.Kind
	if kind == "all" {
		kind = ""
	}
	if c.DataDir != nil {
		return nsd.DumpWith(out.w, *c.DataDir, kind, nsd.DumpOptions{Namespace: c.Namespace, Before: c.Before})
	}
	if c.Before != 0 {
		return usageError{errors.New("--before needs --data-dir")}
	}
	cl, err := c.ProvideClient()
	if err != nil {
		return err
	}
	return cl.Dump(ctx, out.w, kind, c.options()...)
}

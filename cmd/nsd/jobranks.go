package main

import (
	"context"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

var hostRows = layout[api.RankHost]{
	"RANK HOST",
	func(h api.RankHost) []any { return []any{h.Rank, h.Host} },
}

type jobHostsCmd struct {
	jobArg
	Role *string `placeholder:"NAME" help:"The role, if the job has several."`
	staleFlag
}

func (c *jobHostsCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	return hostRows.printAll(out, cl.Hosts(ctx, job, withOption(c.options(), client.WithRole, c.Role)...))
}

var barrierRows = layout[api.OpenBarrier]{
	"BARRIER ABSENT MISSING",
	func(b api.OpenBarrier) []any { return []any{b.Name, b.Absent, strings.Join(b.Missing, "\t")} },
}

type jobBarriersCmd struct {
	jobArg
	staleFlag
}

func (c *jobBarriersCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	return barrierRows.printAll(out, cl.OpenBarriers(ctx, job, c.options()...))
}

type jobReformCmd struct {
	jobArg
	Generation *uint64 `placeholder:"N" help:"End this generation and no other. Default: the current one."`
	Failure    *string `placeholder:"TEXT" help:"What went wrong. This counts as a restart."`
}

func (c *jobReformCmd) Run(ctx context.Context, cl *client.Client, out *printer, job api.Job) error {
	op := api.Reform{Job: job.Job, Generation: job.Generation}
	if c.Generation != nil {
		op.Generation = *c.Generation
	}
	if c.Failure != nil {
		op.Failure = &api.Failure{Message: *c.Failure}
	}
	after, err := cl.Reform(ctx, op)
	if err == nil && after.Generation == job.Generation {
		notef("no generation was opened: the job is %s, in generation %d", after.State, after.Generation)
	}
	return jobRows.print(out, after, err)
}

type jobAbortCmd struct {
	jobArg
	Message string `arg:"" optional:"" default:"aborted from the command line" help:"Why, for its members to read."`
}

func (c *jobAbortCmd) Run(ctx context.Context, cl *client.Client, out *printer, id jobID) error {
	job, err := cl.Abort(ctx, id, c.Message)
	return jobRows.print(out, job, err)
}

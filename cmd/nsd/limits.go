package main

import (
	"context"
	"errors"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type limitsCmd struct {
	connection
	Get limitsGetCmd `cmd:"" default:"withargs" help:"Show the limits. This is the default."`
	Set limitsSetCmd `cmd:"" help:"Change some limits, all or none, and show the result."`
}

func (limitsCmd) Help() string {
	return `Examples:

	nsd limits
	nsd limits set --max-type 65535`
}

type limitsGetCmd struct{ staleFlag }

func (c *limitsGetCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	limits, err := cl.Limits(ctx, c.options()...)
	if err != nil {
		return err
	}
	printLimits(out, limits)
	return nil
}

// limitsSetCmd converts to [api.SetLimits].
type limitsSetCmd struct {
	MaxTag  *uint32 `placeholder:"N" help:"The highest tag."`
	MaxType *uint32 `placeholder:"N" help:"The highest datatype ID."`
	MaxCell *uint32 `placeholder:"N" help:"The highest cell ID."`
	MaxNode *uint32 `placeholder:"N" help:"The highest node ID in any cell."`
	MaxJob  *uint32 `placeholder:"N" help:"The highest job ID."`
	MaxVpid *uint32 `placeholder:"N" help:"The highest vpid in any job."`
}

func (c *limitsSetCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	if *c == (limitsSetCmd{}) {
		return usageError{errors.New("give a limit to set, such as --max-type 65535")}
	}
	limits, err := cl.SetLimits(ctx, api.SetLimits(*c))
	if err != nil {
		return err
	}
	printLimits(out, limits)
	return nil
}

func printLimits(out *printer, l api.Limits) {
	out.text(l, tabbed("max_tag", l.MaxTag)+
		tabbed("max_type", l.MaxType)+
		tabbed("max_cell", l.MaxCell)+
		tabbed("max_node", l.MaxNode)+
		tabbed("max_job", l.MaxJob)+
		tabbed("max_vpid", l.MaxVpid))
}

package main

import (
	"context"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type groupCmd struct {
	connection
	Get   groupGetCmd   `cmd:"" help:"Show how many members a group has, and how often it has drained."`
	List  groupListCmd  `cmd:"" help:"List a group's members."`
	Join  groupJoinCmd  `cmd:"" help:"Put a live member into a group."`
	Leave groupLeaveCmd `cmd:"" help:"Take a member out of a group."`
}

func (groupCmd) Help() string {
	return `A group drains when its last member leaves it, or is gone.

Examples:

	nsd group join train readers node7
	nsd group get train readers --wait 10m`
}

type groupArgs struct {
	jobArg
	Group string `arg:"" help:"The group's name."`
}

var groupRows = layout[api.Group]{
	"COUNT DRAINS",
	func(g api.Group) []any { return []any{g.Count, g.Drains} },
}

type groupGetCmd struct {
	groupArgs
	Wait  *time.Duration `placeholder:"D" help:"Wait this long for it to drain."`
	After *uint64        `placeholder:"DRAINS" help:"Wait for more drains than this. Default: 0."`
	staleFlag
}

func (c *groupGetCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	g, err := cl.Group(ctx, job, c.Group, waitingRead(c.staleFlag, c.Wait, c.After)...)
	return groupRows.print(out, g, err)
}

type groupListCmd struct {
	groupArgs
	staleFlag
}

func (c *groupListCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	return memberRows.printAll(out, cl.GroupMembers(ctx, job, c.Group, c.options()...))
}

type groupJoinCmd struct {
	groupArgs
	ID string `arg:"" help:"The member's ID."`
	incarnationFlag
}

func (c *groupJoinCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	g, err := cl.JoinGroup(ctx, api.JoinGroup{Job: job, Group: c.Group, ID: c.ID, Incarnation: c.Incarnation})
	return groupRows.print(out, g, err)
}

type groupLeaveCmd groupJoinCmd

func (c *groupLeaveCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	g, err := cl.LeaveGroup(ctx, api.LeaveGroup{Job: job, Group: c.Group, ID: c.ID, Incarnation: c.Incarnation})
	return groupRows.print(out, g, err)
}

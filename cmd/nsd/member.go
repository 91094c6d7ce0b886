package main

import (
	"cmp"
	"context"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type memberCmd struct {
	connection
	List       memberListCmd       `cmd:"" help:"List a job's members by role and rank."`
	Get        memberGetCmd        `cmd:"" help:"Show one member."`
	Register   memberRegisterCmd   `cmd:"" help:"Register a member and print its incarnation. It must then heartbeat."`
	Heartbeat  memberHeartbeatCmd  `cmd:"" help:"Say once that a member is alive, and show how its job is."`
	Unregister memberUnregisterCmd `cmd:"" help:"End a membership."`
}

func (memberCmd) Help() string {
	return `Examples:

	nsd member list train
	ME=$(nsd member register train node7)
	nsd member heartbeat train node7 $ME
	nsd member unregister train node7 --done`
}

var memberRows = layout[api.Member]{
	"ID ROLE RANK STATE INCARNATION NAME HOST PID",
	func(m api.Member) []any {
		return []any{m.ID, cmp.Or(m.Role, "-"), orDash(m.Rank), m.State, m.Incarnation, m.Name, m.Host, m.PID}
	},
}

type memberArgs struct {
	jobArg
	ID string `arg:"" help:"The member's ID."`
}

type memberListCmd struct {
	jobArg
	Role *string `placeholder:"NAME" help:"Only the members of this role."`
	Vpid *uint32 `placeholder:"N" help:"Only the member that has this vpid."`
	staleFlag
}

func (c *memberListCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	options := withOption(withOption(c.options(), client.WithRole, c.Role), client.WithVpid, c.Vpid)
	return memberRows.printAll(out, cl.Members(ctx, job, options...))
}

type memberGetCmd struct {
	memberArgs
	Wait *time.Duration `placeholder:"D" help:"Wait this long for it to have a rank."`
	staleFlag
}

func (c *memberGetCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	m, err := cl.Member(ctx, job, c.ID, withOption(c.options(), client.Wait, c.Wait)...)
	return memberRows.print(out, m, err)
}

type memberRegisterCmd struct {
	memberArgs
	Role        *string `placeholder:"NAME" help:"Its role, if the job has several."`
	Host        string  `help:"Its host's name. Default: its IP."`
	IP          string  `help:"Its address. Default: the one that the server sees."`
	PID         uint32  `name:"pid" placeholder:"N" help:"Its process ID."`
	Slots       *uint32 `placeholder:"N" help:"How many processes it runs. Default: 1."`
	Rank        *uint32 `placeholder:"N" help:"Ask for this rank."`
	Data        *string `placeholder:"TEXT" help:"Up to 4 KiB for its peers, such as a port."`
	Incarnation uint64  `xor:"live" placeholder:"N" help:"Register a live member again, as after a reform."`
	Replace     bool    `xor:"live" help:"Take the ID from a live member, which is fenced."`
}

func (c *memberRegisterCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	m, err := cl.Register(ctx, api.Register{
		Job: job, ID: c.ID, Role: c.Role, Host: c.Host, IP: c.IP, PID: c.PID, Slots: c.Slots, Rank: c.Rank,
		Data: c.Data, Incarnation: c.Incarnation, Replace: c.Replace,
	})
	if err != nil {
		return err
	}
	out.row(m, m.Incarnation)
	return nil
}

var pulseRows = layout[api.Pulse]{
	"STATE GENERATION EPOCH ALIVE TIMED_OUT WAITING",
	func(p api.Pulse) []any { return []any{p.State, p.Generation, p.Epoch, p.Alive, p.TimedOut, p.Waiting} },
}

type memberHeartbeatCmd struct {
	memberArgs
	Incarnation uint64 `arg:"" help:"What register printed."`
}

func (c *memberHeartbeatCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	p, err := cl.Heartbeat(ctx, api.Heartbeat{Job: job, ID: c.ID, Incarnation: c.Incarnation})
	return pulseRows.print(out, p, err)
}

// incarnationFlag is embedded by the commands that act on a member.
type incarnationFlag struct {
	Incarnation uint64 `placeholder:"N" help:"Refuse unless the member is this incarnation."`
}

type memberUnregisterCmd struct {
	memberArgs
	incarnationFlag
	Done   bool   `help:"Its work succeeded. Without this, losing a ranked member degrades the job."`
	Reason string `placeholder:"TEXT" help:"Why the member was lost, for the job's events."`
}

func (c *memberUnregisterCmd) Run(ctx context.Context, cl *client.Client, out *printer, job jobID) error {
	m, err := cl.Unregister(ctx, api.Unregister{Job: job, ID: c.ID, Incarnation: c.Incarnation, Done: c.Done, Reason: c.Reason})
	if err != nil {
		return err
	}
	out.text(m, "")
	return nil
}

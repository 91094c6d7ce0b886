package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

type jobCreateCmd struct {
	Name   *string `arg:"" optional:"" help:"The job's name. With none, the job is always new."`
	Cell   *uint32 `placeholder:"ID" help:"The job's cell. Default: 0."`
	Parent *jobRef `placeholder:"JOB" help:"The job that this one is spawned from."`
	Renew  bool    `help:"Move the name to a new job if the one that has it is over."`

	Role   []string       `sep:"none" placeholder:"NAME=MIN[:MAX]" help:"A kind of member, and how many get ranks. Repeat it for each. With none, the job is an open pool."`
	TTL    *time.Duration `placeholder:"30s" help:"How long a member may be silent."`
	Settle *time.Duration `placeholder:"3s" help:"How long a job that has its minimum waits for more."`
	Rejoin *time.Duration `placeholder:"2m" help:"How long a member may take to register again after a reform."`
	Ports  *portBlock     `placeholder:"8118-12213" help:"The ports that the members on each host share out."`
}

func (c *jobCreateCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	roles, err := parseRoles(c.Role)
	if err != nil {
		return usageError{fmt.Errorf("--role: %w", err)}
	}
	op := api.CreateJob{
		Name: c.Name, Cell: c.Cell, Renew: c.Renew, Roles: roles, Ports: (*api.PortBlock)(c.Ports),
		TTLMs: optionalMs(c.TTL), SettleMs: optionalMs(c.Settle), RejoinMs: optionalMs(c.Rejoin),
	}
	if c.Parent != nil {
		parent, err := c.Parent.id(ctx, cl)
		if err != nil {
			return err
		}
		op.Parent = &parent
	}
	job, err := cl.CreateJob(ctx, op)
	if err != nil {
		return err
	}
	out.row(job, job.Job)
	return nil
}

func optionalMs(d *time.Duration) *int64 {
	if d == nil {
		return nil
	}
	return new(d.Milliseconds())
}

// parseRoles returns nil for no roles, which matches those of a job that exists.
func parseRoles(specs []string) (map[string]api.Role, error) {
	if len(specs) == 0 {
		return nil, nil
	}
	roles := map[string]api.Role{}
	for _, spec := range specs {
		name, size, _ := strings.Cut(spec, "=")
		var role sizeRange
		if role.UnmarshalText([]byte(size)) != nil || name == "" {
			return nil, fmt.Errorf("%q is not of the form NAME=COUNT or NAME=MIN:MAX, with 1 <= MIN <= MAX", spec)
		}
		if _, twice := roles[name]; twice {
			return nil, fmt.Errorf("%q is given twice", name)
		}
		roles[name] = api.Role(role)
	}
	return roles, nil
}

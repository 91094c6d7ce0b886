package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
)

// jobArg is embedded by the commands whose first argument is a job. Their Run
// may take that job, or just its ID, which kong gets from the methods below.
type jobArg struct {
	Job jobRef `arg:"" help:"A job's ID or name. Write name:7 for a name that is all digits."`
}

type jobID = uint32

func (a *jobArg) ProvideJob(ctx context.Context, cl *client.Client, command *kong.Context) (api.Job, error) {
	return a.Job.get(ctx, cl, staleFlag{isSet(command, "stale")}.options()...)
}

func (a *jobArg) ProvideJobID(ctx context.Context, cl *client.Client, command *kong.Context) (jobID, error) {
	return a.Job.id(ctx, cl, staleFlag{isSet(command, "stale")}.options()...)
}

// A jobRef is a job as the user wrote it: by name or, if that is empty, by number.
type jobRef struct {
	name   string
	number uint32
}

// Decode implements [kong.MapperValue]. UnmarshalText would get its text with
// invalid UTF-8 replaced.
func (r *jobRef) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("job")
	if err != nil {
		return err
	}
	s := fmt.Sprint(token.Value)
	if s == "" || strings.Trim(s, digits) != "" {
		r.name = strings.TrimPrefix(s, "name:")
		return api.CheckName("the job's name", r.name)
	}
	n, err := strconv.ParseUint(s, 10, 32)
	if err != nil {
		return fmt.Errorf("%s is too high for a job's ID; write name:%[1]s if it is a name", s)
	}
	r.number = uint32(n)
	return nil
}

func (r *jobRef) get(ctx context.Context, cl *client.Client, options ...client.Option) (api.Job, error) {
	if r.name == "" {
		return cl.Job(ctx, r.number, options...)
	}
	return cl.JobByName(ctx, r.name, options...)
}

// id asks the cluster only if the job was given by name.
func (r *jobRef) id(ctx context.Context, cl *client.Client, options ...client.Option) (uint32, error) {
	if r.name == "" {
		return r.number, nil
	}
	job, err := r.get(ctx, cl, options...)
	return job.Job, err
}

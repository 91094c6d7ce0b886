package main

import (
	"context"
	"fmt"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/work"
)

// poolFlags is embedded by the commands that create their job if it is missing.
type poolFlags struct {
	Job string         `required:"" placeholder:"NAME" help:"The job's name. It is created if it is missing."`
	TTL *time.Duration `placeholder:"30s" help:"How long a worker may be silent. It counts only if the job is created."`
}

func (f poolFlags) job(ctx context.Context, cl *client.Client) (uint32, error) {
	if err := checkTTL(f.TTL); err != nil {
		return 0, err
	}
	return work.OpenJob(ctx, cl, f.Job, f.TTL)
}

func checkTTL(ttl *time.Duration) error {
	if ttl != nil && (ttl.Milliseconds() < api.MinTTLMs || ttl.Milliseconds() > api.MaxPeriodMs) {
		return usageError{fmt.Errorf("--ttl must be from %dms to %dh", api.MinTTLMs, api.MaxPeriodMs/time.Hour.Milliseconds())}
	}
	return nil
}

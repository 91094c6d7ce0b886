package run

import (
	"context"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/retry"
)

const (
	// healthTimeout is within rejoinMargin, so a check that hangs costs the node no timeout.
	healthTimeout = time.Minute
	// The pause after a failed check doubles from the first of these to the second.
	firstHealthPause = 500 * time.Millisecond
	maxHealthPause   = 10 * time.Second

	maxReasonBytes = 1 << 10
)

// A healthCheck is the program that says whether this node may take part.
type healthCheck struct {
	*proc.Supervisor
	program string // or empty
	job     *job
}

// await keeps the node out of the job until its health check passes.
func (h healthCheck) await(ctx context.Context, m *member) error {
	for said, pause := "", firstHealthPause; ; pause = min(2*pause, maxHealthPause) {
		unwell := h.run(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case unwell == nil:
			if said != "" {
				h.Notef("the health check has passed")
			}
			return nil
		case unwell.Error() != said:
			said = unwell.Error()
			h.Notef("this node stays out while its health check fails: %s", said)
		}
		m.leave(false) // its seat would hold up the others
		retry.Sleep(ctx, pause)
		if err := h.job.check(ctx); err != nil {
			return err
		}
		if h.job.Name != h.job.spec.Job { // a job with no member can lose its name
			if err := h.job.followName(ctx); err != nil {
				return err
			}
		}
	}
}

// run runs the health check, if there is one, and says why it failed.
func (h healthCheck) run(ctx context.Context) error {
	if h.program == "" {
		return nil
	}
	end := &proc.Tail{Limit: maxReasonBytes}
	both := proc.Output{Copies: []io.Writer{end}}
	c, err := h.Start(proc.Command{
		Name: "the health check", Args: []string{h.program}, Env: variables{"NSD_JOB": h.job.spec.Job, "NSD_JOB_ID": h.job.id()}.list(),
		Stdout: both, Stderr: both,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, healthTimeout, fmt.Errorf("it timed out after %v", healthTimeout))
	defer cancel()
	select {
	case <-c.Exited:
		err = c.Err
	case <-ctx.Done():
		err = context.Cause(ctx)
		c.Stop(syscall.SIGKILL, 0)
	}
	select {
	case <-c.Gone:
	case <-time.After(2 * proc.Linger): // a call into a broken driver or mount can outlast SIGKILL
	}
	if why := end.String(); err != nil && why != "" {
		return fmt.Errorf("%w: %s", err, why)
	}
	return err
}

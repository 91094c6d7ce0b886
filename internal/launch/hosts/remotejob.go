package hosts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/private"
	"github.com/nsd/nsd/internal/launch/run"
	"github.com/nsd/nsd/internal/retry"
)

// headStart is how long a spare lets the other hosts go first.
const headStart = 3 * time.Second

func (r *remote) createJob() (uint32, error) {
	if r.OwnsJob && (r.Step != nil || r.Target.StateDir != "") {
		r.outwaitEarlierRun()
	}
	job, err := run.CreateJob(r.running, r.conn.Client, *r.Run)
	if err == nil && r.OwnsJob && job.Alive > 0 {
		err = fmt.Errorf("job %q is running already; end it with nsd job cancel, or use another name", r.Run.Job)
	}
	return job.Job, err
}

// outwaitEarlierRun gives the nodes of a job with the same name one ttl to turn out dead,
// as they are if Slurm has killed them and requeued the job. A state folder's clock has stood still since.
func (r *remote) outwaitEarlierRun() {
	for began := time.Now(); ; retry.Sleep(r.running, 250*time.Millisecond) {
		job, err := r.conn.Client.JobByName(r.running, r.Run.Job)
		if err != nil || job.Alive == 0 || job.State.Closed() || time.Since(began) > time.Duration(job.TTLMs)*time.Millisecond+heartbeatInterval {
			return
		}
	}
}

// A remoteJob is a host's part in a job of nsd run.
type remoteJob struct {
	*remote
	id uint32
}

func (j *remoteJob) run(ctx context.Context, spare bool) error {
	go j.obey(ctx)
	if spare {
		if job, err := j.conn.Client.Job(j.running, j.id); err == nil && job.State == api.Forming {
			_, _ = j.conn.Client.Job(j.running, j.id, client.After(job.Epoch), client.Wait(headStart))
		}
	}
	spec := *j.Run
	spec.JobID = &j.id
	err := run.Run(j.running, spec, run.Local{
		Client: j.conn.Client, Env: j.conn.Env, Cluster: j.conn.Others.Encode(), Files: j.files, Kill: j.killed,
		OnSuccess: func(m api.Member, gaveInput bool) { j.end.Nodes, j.end.GaveInput = m.Size, gaveInput },
	})
	switch {
	case err == nil:
	case j.step != nil && j.step.whyEnding() != "":
		if j.end.BySlurm = true; j.OwnsJob { // so that the job's record says why
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			j.abort(ctx, j.step.whyEnding())
		}
	case j.running.Err() == nil && spec.Rank != nil && !errors.As(err, new(*run.Outcome)):
		j.abortUnformed(ctx, fmt.Sprintf("on %s: %.1000s", j.Host, err)) // there may be no other host to do it
	}
	return err
}

// obey carries out the orders that concern the whole job.
func (j *remoteJob) obey(ctx context.Context) {
	go func() { j.abort(ctx, (<-j.lostInput).Error()) }()
	for o := range j.orders {
		switch {
		case o.Cancel:
			j.cancel(ctx)
		case o.Abort != "" && j.step != nil && j.OwnsJob: // an allocation does not grow
			j.abort(ctx, o.Abort)
		case o.Abort != "":
			j.abortUnformed(ctx, o.Abort)
		}
	}
}

// cancel ends the job or, if the cluster is out of reach, this launcher.
func (j *remoteJob) cancel(ctx context.Context) {
	_, err := j.conn.Client.CancelJob(ctx, j.id)
	if err == nil || errors.Is(err, api.Conflict) { // it is over anyway
		return
	}
	j.queue <- report{Answer: &answer{Err: newRemoteError(err)}}
	j.stop(errors.New("stopped, as the job cannot be canceled"))
}

// abort does the same with a failure.
func (j *remoteJob) abort(ctx context.Context, why string) {
	if _, err := j.conn.Client.Abort(ctx, j.id, why); err != nil && !errors.Is(err, api.Conflict) {
		j.stop(fmt.Errorf("stopped: %s", why))
	}
}

// abortUnformed spares the other nodes the join timeout.
func (j *remoteJob) abortUnformed(ctx context.Context, why string) {
	if job, err := j.conn.Client.Job(ctx, j.id); err == nil && job.State == api.Forming && job.Generation == 1 {
		j.abort(ctx, why)
	}
}

func withLoopbackHint(err error, t private.Target) error {
	if errors.Is(err, api.Unavailable) && (slices.ContainsFunc(t.Addr, isLoopback) || t.Addr == nil && t.StateDir == "" && !t.Private) {
		return fmt.Errorf("%w; a loopback address means each host itself, so give --addr one that all can reach", err)
	}
	return err
}

func isLoopback(addr string) bool {
	addr = strings.TrimPrefix(strings.TrimPrefix(addr, "http://"), "https://")
	return strings.HasPrefix(addr, "127.") || strings.HasPrefix(addr, "localhost:") || strings.HasPrefix(addr, "[::1]")
}

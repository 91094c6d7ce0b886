package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch"
)

const (
	role       = "worker"
	defaultTTL = 10 * time.Second
	// rejoinMargin is what a launcher may take to register again, beyond its grace.
	rejoinMargin = 90 * time.Second
)

// These end a launcher's generations, when the whole job has ended.
var (
	errSucceeded = errors.New("the job has succeeded")
	errFailed    = errors.New("the job has failed")
)

// A job is a launcher's view of its job. It decides between a restart and the end.
type job struct {
	api.Job                         // as last read
	sharedID atomic.Pointer[uint32] // its ID, for other goroutines

	spec   JobSpec
	self   node
	client *client.Client
	notef  launch.Notef
	quiet  bool // print no progress lines

	restarts uint64    // those that the user has been told of
	cause    string    // of the last of them, as told
	recorded []Outcome // the last two of this node, which a full quota may have kept from the cluster
}

// A node is who a launcher is in its job.
type node struct{ id, host string }

func (j *job) id() uint32            { return j.Job.Job }
func (j *job) keys() client.Meta     { return j.client.JobMeta(j.id()) }
func (j *job) ttl() time.Duration    { return time.Duration(j.TTLMs) * time.Millisecond }
func (j *job) settle() time.Duration { return time.Duration(j.SettleMs) * time.Millisecond }

func (j *job) progressf(format string, args ...any) {
	if !j.quiet {
		j.notef(format, args...)
	}
}

// CreateJob creates or finds the job as a launcher would, for [JobSpec.JobID].
func CreateJob(ctx context.Context, cl *client.Client, spec Spec) (api.Job, error) {
	j := &job{spec: spec.JobSpec, client: cl}
	if err := j.refuseSweep(ctx); err != nil {
		return api.Job{}, err
	}
	created, err := j.find(ctx, true)
	if err == nil {
		markLaunched(ctx, cl, created)
	}
	return created, err
}

func (j *job) findFirst(ctx context.Context) (err error) {
	if j.spec.JobID == nil {
		j.Job, err = j.find(ctx, true)
	} else {
		j.Job.Job = *j.spec.JobID
		err = j.read(ctx)
	}
	if j.restarts = j.Restarts; err == nil {
		j.sharedID.Store(new(j.id()))
	}
	return err
}

// find creates the job, or finds the one that has the name. From then on the
// launcher goes by its ID, as the name may move on to the next run.
func (j *job) find(ctx context.Context, renew bool) (api.Job, error) {
	given := api.CreateJob{
		Name:  &j.spec.Job,
		Roles: map[string]api.Role{role: {Min: j.spec.MinNodes, Max: j.spec.MaxNodes}},
		TTLMs: milliseconds(j.spec.TTL), SettleMs: milliseconds(j.spec.Settle),
	}
	full := given
	full.Renew, full.TTLMs = renew, milliseconds(cmp.Or(j.spec.TTL, new(defaultTTL)))
	full.RejoinMs = new(max(api.DefaultRejoinMs, (max(j.spec.Grace, j.spec.FailureGrace) + rejoinMargin).Milliseconds()))
	found, err := j.client.CreateJob(ctx, full)
	if errors.Is(err, api.Conflict) {
		return j.client.CreateJob(ctx, given) // a default must not disagree with a job that exists
	}
	return found, err
}

// markLaunched keeps sweeps away from a job that no node may join, and give its command, for some time.
func markLaunched(ctx context.Context, cl *client.Client, job api.Job) {
	if job.Alive == 0 {
		_, _ = cl.JobMeta(job.Job).Create(ctx, launch.LaunchedKey, nil) // another node may have been first
	}
}

func milliseconds(d *time.Duration) *int64 {
	if d == nil {
		return nil
	}
	return new(d.Milliseconds())
}

// followName moves on to the job that has the name now.
func (j *job) followName(ctx context.Context) error {
	if err := j.update(ctx, func() (api.Job, error) { return j.find(ctx, false) }); err != nil {
		return fmt.Errorf("the name %q has moved to another job: %w", j.spec.Job, err)
	}
	j.restarts, j.cause = j.Restarts, ""
	j.sharedID.Store(new(j.id()))
	return nil
}

// update makes a call whose reply is the job, and keeps that.
func (j *job) update(ctx context.Context, call func() (api.Job, error)) error {
	latest, err := launch.UntilAnswered(ctx, j.notef, call)
	if err == nil {
		j.Job = latest
	}
	return err
}

func (j *job) read(ctx context.Context) error {
	return j.update(ctx, func() (api.Job, error) { return j.client.Job(ctx, j.id()) })
}

// failedSince reports whether a child or a node has failed since the job was as given. An abort by itself is no such failure.
func (j *job) failedSince(then api.Job) bool {
	f := j.LastFailure
	return j.Restarts > then.Restarts || f != nil && f.Message != j.AbortMessage && (then.LastFailure == nil || f.At.After(then.LastFailure.At))
}

// check reads the job, and returns nil if it goes on.
func (j *job) check(ctx context.Context) error { return j.judge(ctx, j.read(ctx)) }

// checkSealed is check, but spares the read if the last one came after the generation's seal.
func (j *job) checkSealed(ctx context.Context, generation uint64) error {
	if j.Generation == generation && j.State == api.Ready {
		return j.judge(ctx, nil)
	}
	return j.check(ctx)
}

// judge takes the error of an update, and returns nil if the job goes on for this node.
// Any launcher aborts a job that is past its limit, as another may allow more restarts.
func (j *job) judge(ctx context.Context, err error) error {
	switch last := j.lastFailure(); {
	case err != nil:
		return err
	case j.Excludes(j.self.id, j.self.host):
		return fmt.Errorf("this node is excluded from job %q", j.spec.Job)
	case j.State == api.Finished:
		return errSucceeded
	case j.Canceled:
		return &Outcome{Job: j.spec.Job, Kind: Canceled}
	case j.State == api.Failed:
		return errFailed
	case j.Restarts > j.spec.MaxRestarts:
		return j.abort(ctx, j.outOfRestarts(j.lookUp(ctx, last)), nil)
	case j.Restarts > j.restarts:
		j.restarts, j.cause = j.Restarts, last.Cause()
		j.progressf("restart %d of %d: %s", j.restarts, j.spec.MaxRestarts, j.cause)
	case j.cause != "" && j.cause != last.Cause(): // a lost node is noticed after the errors that it causes
		j.cause = last.Cause()
		j.progressf("the cause of restart %d: %s", j.restarts, j.cause)
	}
	return nil
}

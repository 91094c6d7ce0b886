package run

import (
	"context"
	"fmt"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/launch"
)

// reform ends the generation that was last read. With a failure that spends a
// restart, once for the whole job, or fails the job if none is left.
func (j *job) reform(ctx context.Context, f *failure) error {
	op := api.Reform{Job: j.id(), Generation: j.Generation}
	switch {
	case f == nil:
	case f.fatal:
		return j.abort(ctx, f.Outcome, f)
	case j.Restarts >= j.spec.MaxRestarts:
		return j.abort(ctx, j.outOfRestarts(f.Outcome), f)
	default:
		j.record(ctx, f.Outcome)
		op.Failure, op.Member, op.Output = j.stored(f)
	}
	return j.judge(ctx, j.update(ctx, func() (api.Job, error) { return j.client.Reform(ctx, op) }))
}

// abort fails the job, unless another abort came first, or f is of a generation that is over.
func (j *job) abort(ctx context.Context, o Outcome, f *failure) error {
	op := api.Abort{Job: j.id(), Message: o.Cause()}
	if j.record(ctx, o); f != nil {
		op.Generation = j.Generation
		op.Failure, op.Member, op.Output = j.stored(f)
	}
	return j.judge(ctx, j.update(ctx, func() (api.Job, error) { return j.client.AbortWith(ctx, op) }))
}

// stored returns what the job's history keeps of a failure.
func (j *job) stored(f *failure) (_ *api.Failure, member, output string) {
	if f.own {
		member = j.self.id
	}
	return &api.Failure{Rank: f.Rank, Host: f.Host, Message: f.Message}, member, f.output
}

func (j *job) outOfRestarts(o Outcome) Outcome {
	o.MaxRestarts = &j.spec.MaxRestarts
	return o
}

// reformIfDegraded reforms a job that is degraded.
func (j *job) reformIfDegraded(ctx context.Context) error {
	if j.State != api.Degraded {
		return nil
	}
	return j.restartWithout(ctx, nil)
}

// restartWithout spends a restart on a node whose children are lost: the given
// one or, if that is nil, the first that is gone. A node that has left as done
// proves that the exit barrier was released, and so nothing must run again.
func (j *job) restartWithout(ctx context.Context, lost *api.Member) error {
	_, err := launch.UntilAnswered(ctx, j.notef, func() (api.Empty, error) {
		for m, err := range j.client.Members(ctx, j.id()) {
			switch {
			case err != nil:
				return api.Empty{}, err
			case m.Rank == nil || m.Generation != j.Generation:
			case m.Done:
				return api.Empty{}, errSucceeded
			case m.State != api.Registered && lost == nil:
				lost = &m
			}
		}
		return api.Empty{}, nil
	})
	if err != nil || lost == nil {
		return err // with none lost, another has reformed it, and the next epoch says how
	}
	return j.reform(ctx, &failure{Outcome: Outcome{Rank: new(uint32(lost.FirstSlot)), Host: lost.Host, Message: whyLost(*lost)}})
}

func whyLost(m api.Member) string {
	switch {
	case m.Reason != "":
		return fmt.Sprintf("the node %q was lost: %s", m.ID, m.Reason)
	case m.State == api.TimedOut:
		return fmt.Sprintf("the node %q timed out", m.ID)
	case m.State == api.Unregistered:
		return fmt.Sprintf("the node %q left", m.ID)
	}
	return fmt.Sprintf("the node %q was restarted or fenced", m.ID)
}

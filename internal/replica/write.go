package replica

import (
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

var submitCall = leaderCall[[]byte, []byte]{"submit",
	func(l *leadership, ctx context.Context, command []byte) ([]byte, error) {
		outcome, err := l.propose(ctx, command)
		return outcome.Encode(), err
	},
}

// Submit applies a command. It returns once a majority of the servers has synced
// it to disk, though this node may not have applied it yet.
func (r *Replica) Submit(ctx context.Context, c fsm.Command) (fsm.Outcome, error) {
	if outcome, ok := r.machine.Settled(c); ok {
		return outcome, nil
	}
	command, repeatable := c.Encode(), c.Repeatable()
	outcome, err := atLeader(ctx, r, repeatable, func(v *view) (fsm.Outcome, error) {
		if v.lead != nil {
			return v.lead.propose(ctx, command)
		}
		data, err := submitCall.forward(ctx, r, v, repeatable, command)
		if err != nil {
			return fsm.Outcome{}, err
		}
		return c.DecodeOutcome(data)
	})
	if e := api.AsError(err); e != nil && e.Code == api.OutcomeUnknown {
		err = api.OutcomeUnknown.Errorf("%s; the write may have been applied, so retry with the same Idempotency-Key", e.Message)
	}
	return outcome, err
}

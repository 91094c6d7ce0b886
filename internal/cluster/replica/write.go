package replica

import (
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/membership"
)

// A submission is an encoded command, and the members whose heartbeats it implies.
type submission struct {
	Command   []byte
	Speakers  []membership.Ref // the name is part of the wire format
	Woken     bool
	Namespace string

	// These are not sent.
	claim   *claim // if the command is one
	patient bool
}

var submitCall = leaderCall[submission, []byte]{"submit",
	func(l *leadership, ctx context.Context, s submission) ([]byte, error) {
		if len(s.Speakers) > 0 || s.Woken { // as a claim does; this spares other commands the decoding
			c, err := fsm.DecodeCommand(s.Command)
			if err != nil {
				return nil, err
			}
			s.claim = claimOf(c)
		}
		outcome, err := l.submit(ctx, s)
		return outcome.Encode(), err
	},
}

// Submit applies a command. It returns once a majority of the servers has synced
// it to disk, though this server may not have applied it yet.
func (r *Replica) Submit(ctx context.Context, c fsm.Command) (fsm.Outcome, error) {
	if err := r.checkFormat(ctx, c); err != nil {
		return fsm.Outcome{}, err
	}
	if outcome, ok := r.machine.AnswerKnown(c); ok {
		return outcome, nil
	}
	s, repeatable := submission{Command: c.Encode(), Woken: c.Woken, Namespace: c.Namespace, claim: claimOf(c)}, c.Repeatable()
	s.patient = c.Patient
	for _, h := range c.Heartbeats() {
		s.Speakers = append(s.Speakers, membership.Ref(h))
	}
	outcome, err := atLeader(ctx, r, repeatable, func(v *view) (fsm.Outcome, error) {
		if v.lead != nil {
			return v.lead.submit(ctx, s)
		}
		data, err := submitCall.forward(ctx, r, v, repeatable, s)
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

// submit counts a command's arrival as a heartbeat of its members, and proposes it.
func (l *leadership) submit(ctx context.Context, s submission) (fsm.Outcome, error) {
	// The command alone would not end a logged silence if it is a repeat, or refused.
	speakers := make([]state.Timed, len(s.Speakers))
	for i, who := range s.Speakers {
		speakers[i].Member = who
	}
	if err := l.hear(ctx, s.Namespace, speakers...); err != nil {
		return fsm.Outcome{}, asUnavailable(err)
	}
	if s.claim != nil {
		return l.claim(ctx, s.Command, *s.claim)
	}
	outcome, err := l.proposeAs(ctx, s.Command, s.patient)
	if outcome.Replayed { // a repeated registration is a heartbeat of the incarnation that it got
		if err := l.hear(ctx, s.Namespace, registered(outcome)...); err != nil {
			return fsm.Outcome{}, api.OutcomeUnknown.Errorf("the leader could not log a heartbeat")
		}
	}
	return outcome, err
}

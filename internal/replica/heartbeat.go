package replica

import (
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/membership"
)

var heartbeatCall = leaderCall[membership.Ref, api.Pulse]{"heartbeat", (*leadership).heartbeat}

// Heartbeat tells the leader that a member is alive, and returns how its job is.
// As a rule it adds nothing to the log.
func (r *Replica) Heartbeat(ctx context.Context, h api.Heartbeat) (api.Pulse, error) {
	pulse, err := heartbeatCall.do(ctx, r, true, membership.Ref{Job: h.Job, ID: h.ID, Incarnation: h.Incarnation})
	return pulse, asUnavailable(err)
}

func (l *leadership) heartbeat(ctx context.Context, who membership.Ref) (pulse api.Pulse, err error) {
	if err := l.await(ctx, l.vigil.begun); err != nil {
		return pulse, err
	}
	// A report of its silence may be on its way. The member is told that it lives
	// only when the log says so after that report.
	if mark := l.vigil.hear(who); mark != 0 {
		if _, err := l.propose(ctx, fsm.Command{Ops: []api.Op{fsm.Heard(who)}}.Encode()); err != nil {
			return pulse, err
		}
		l.vigil.clear(who, mark)
	}
	// A deposed leader must not acknowledge what its successor never heard.
	index, err := l.readIndex(ctx)
	if err == nil {
		err = l.r.reach(ctx, index)
	}
	if err != nil {
		return pulse, err
	}
	l.r.machine.Read(func(s *fsm.State) {
		if err = s.Members.Live(who.Job, who.ID, who.Incarnation); err == nil {
			pulse, err = s.Members.Pulse(who.Job)
		}
	})
	return pulse, err
}

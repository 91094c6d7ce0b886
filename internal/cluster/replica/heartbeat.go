package replica

import (
	"cmp"
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/membership"
)

var heartbeatCall = leaderCall[heartbeat, api.Pulse]{"heartbeat", (*leadership).heartbeat}

type heartbeat struct {
	Namespace   string
	Job         uint32
	ID          string
	Incarnation uint64
}

// Heartbeat tells the leader that a member is alive, and returns how its job is.
// As a rule it adds nothing to the log.
func (r *Replica) Heartbeat(ctx context.Context, namespace string, h api.Heartbeat) (api.Pulse, error) {
	pulse, err := heartbeatCall.do(ctx, r, true, heartbeat{namespace, h.Job, h.ID, h.Incarnation})
	return pulse, asUnavailable(err)
}

func (l *leadership) heartbeat(ctx context.Context, h heartbeat) (pulse api.Pulse, err error) {
	who := membership.Ref{Job: h.Job, ID: h.ID, Incarnation: h.Incarnation}
	unheard := l.keepAlive(ctx, h.Namespace, state.Timed{Member: who}, func(n *state.Namespace) {
		if err = n.Members.CheckLive(who.Job, who.ID, who.Incarnation); err == nil {
			pulse, err = n.Members.Pulse(who.Job)
		}
	})
	return pulse, cmp.Or(unheard, err)
}

// keepAlive counts a sign of life, and then lets read see whether it came in time.
func (l *leadership) keepAlive(ctx context.Context, namespace string, who state.Timed, read func(*state.Namespace)) error {
	if err := l.hear(ctx, namespace, who); err != nil {
		return err
	}
	// A deposed leader must not acknowledge what its successor never heard.
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	return l.r.state.ReadIn(namespace, read)
}

// hear ends the silence of members or leases. If a report of that is logged or on its way,
// it returns only when the log says otherwise, as the next leader would count on.
func (l *leadership) hear(ctx context.Context, namespace string, all ...state.Timed) error {
	var heard []api.Op
	marks := map[state.Timed]uint64{}
	for _, who := range all {
		if err := l.await(ctx, l.monitor.begun); err != nil {
			return err
		}
		if mark := l.monitor.hear(namespace, who); mark != 0 {
			heard, marks[who] = append(heard, who.Heard()), mark
		}
	}
	if len(heard) == 0 {
		return nil
	}
	if _, err := l.propose(ctx, fsm.Command{Namespace: namespace, Ops: heard}.Encode()); err != nil {
		return err
	}
	for who, mark := range marks {
		l.monitor.clear(namespace, who, mark)
	}
	return nil
}

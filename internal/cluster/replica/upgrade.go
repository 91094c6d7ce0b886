package replica

import (
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
)

var upgradeCall = leaderCall[int, struct{}]{"upgrade", changing((*leadership).upgrade)}

// Upgrade raises the cluster's format to the highest that this server reads, and
// returns it. Every server must report that it reads that format too.
func (r *Replica) Upgrade(ctx context.Context) (format int, err error) {
	if err := r.sync(ctx); err != nil || r.machine.Format() == r.cfg.maxFormat {
		return r.cfg.maxFormat, err
	}
	// A leader of format 1 does not know the call, and so cannot word the refusal.
	if err := r.checkAllRead(ctx, r.cfg.maxFormat); err != nil {
		return 0, err
	}
	if _, err := upgradeCall.do(ctx, r, true, r.cfg.maxFormat); err != nil {
		return 0, err
	}
	return r.cfg.maxFormat, r.sync(ctx)
}

func (l *leadership) upgrade(ctx context.Context, format int) error {
	if l.r.machine.Format() >= format {
		return nil
	}
	if err := l.r.checkAllRead(ctx, format); err != nil {
		return err
	}
	// Not the caller's context: no server may be admitted while the entry is in flight.
	_, err := l.propose(l.ctx, l.upgradeCommand(format))
	if err == nil {
		l.r.log.Info("raised the cluster's format", "format", format)
	}
	return err
}

func (l *leadership) upgradeCommand(format int) []byte {
	op := state.Upgrade{Format: format}
	if format >= 3 {
		op.Cluster = l.r.ClusterID()
	}
	return fsm.Command{Ops: []api.Op{op}}.Encode()
}

// checkAllRead names a server, with or without a vote, that may not read format.
func (r *Replica) checkAllRead(ctx context.Context, format int) error {
	servers := r.servers()
	reports := r.reports(ctx, servers)
	for _, s := range servers {
		switch a := reports[s.ID]; {
		case a.err != nil:
			return api.Conflict.Errorf("the server %q does not answer, so its release is not known; "+
				"start it or remove it, and upgrade again", s.name())
		case a.reply.Format < format:
			return api.Conflict.Errorf("the server %q runs an older release (%s), which reads only format %d; "+
				"restart it with this one, and upgrade again", s.name(), a.reply.Version, a.reply.Format)
		}
	}
	return nil
}

// checkFormat refuses a command that the cluster cannot apply yet. This node may
// only be behind, so it catches up before it refuses.
func (r *Replica) checkFormat(ctx context.Context, c fsm.Command) error {
	if err := r.leaveFormat1(ctx); err != nil || c.CheckFormat(r.machine.Format()) == nil {
		return err
	}
	if err := r.sync(ctx); err != nil {
		return err
	}
	return c.CheckFormat(r.machine.Format())
}

package replica

import (
	"cmp"
	"context"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/locks"
)

var renewCall = leaderCall[renewal, api.Lease]{"renew", (*leadership).renew}

type renewal struct {
	Namespace string
	Lease     uint64
}

// Renew is [Replica.Heartbeat] for a lease.
func (r *Replica) Renew(ctx context.Context, namespace string, lease uint64) (api.Lease, error) {
	if err := r.checkFormat(ctx, fsm.Command{Namespace: namespace, Ops: []api.Op{state.RenewLease{Lease: lease}}}); err != nil {
		return api.Lease{}, err
	}
	renewed, err := renewCall.do(ctx, r, true, renewal{namespace, lease})
	return renewed, asUnavailable(err)
}

func (l *leadership) renew(ctx context.Context, r renewal) (_ api.Lease, ended error) {
	var lease locks.Lease
	err := l.keepAlive(ctx, r.Namespace, state.Timed{Lease: r.Lease}, func(n *state.Namespace) {
		lease, ended = n.Locks.Lease(r.Lease)
	})
	return lease.Describe(), cmp.Or(err, ended)
}

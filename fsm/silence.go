package fsm

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

func (t *tx) silence(op state.Silence) (api.Empty, error) {
	if t.outdated { // its leader was deposed meanwhile, and another may have heard them
		return api.Empty{}, nil
	}
	for _, m := range op.Members {
		t.Members.RecordSilence(membershipEnv{t}, m.Who, m.ForMs)
	}
	for _, l := range op.Leases {
		if timedOut, _ := t.Locks.SetSilence(l.Lease, l.ForMs); timedOut { // one that has ended is not
			_ = t.endLease(l.Lease)
		}
	}
	return api.Empty{}, nil
}

func (t *tx) heard(op state.Heard) (api.Empty, error) {
	return api.Empty{}, t.hear(op.Job, op.ID, op.Incarnation)
}

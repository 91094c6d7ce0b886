package fsm

import (
	"cmp"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

func (t *tx) upgrade(op state.Upgrade) (api.Empty, error) {
	if op.Format > t.Format() {
		if t.Format() < 2 {
			t.all.Default().History.Begin(t.NowMs)
		}
		t.Raised, t.Origin = op.Format, cmp.Or(t.Origin, op.Cluster)
		t.all.Default().CountJobs()
		t.note(true)
	}
	return api.Empty{}, nil
}

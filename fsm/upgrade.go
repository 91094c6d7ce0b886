package fsm

import (
	"cmp"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

func (t *tx) upgrade(op state.Upgrade) (api.Empty, error) {
	if op.Format > t.Format() {
		t.raise(op.Format)
		t.Origin = cmp.Or(t.Origin, op.Cluster)
		t.note(true)
	}
	return api.Empty{}, nil
}

package fsm

import (
	"cmp"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/idtable"
)

func (t *tx) setLimits(op api.SetLimits) (api.Limits, error) {
	limits := t.Limits()
	err := cmp.Or(
		setLimit(&limits.MaxTag, op.MaxTag, idtable.Tags, t.Tags.Next),
		setLimit(&limits.MaxType, op.MaxType, idtable.Types, t.Types.Next),
		setLimit(&limits.MaxCell, op.MaxCell, idtable.Cells, t.Cells.Next),
		setLimit(&limits.MaxNode, op.MaxNode, idtable.Nodes, t.Cells.MaxNextNode),
		setLimit(&limits.MaxJob, op.MaxJob, idtable.Jobs, t.NextJob),
		setLimit(&limits.MaxVpid, op.MaxVpid, idtable.Vpids, t.all.MaxNextVpid),
	)
	if err != nil {
		return api.Limits{}, err
	}
	t.note(limits != t.Limits())
	t.SetLimits(limits)
	return limits, nil
}

// setLimit checks only a limit that goes down: after a skip, a counter may be
// above its limit, and raising that must work.
func setLimit(limit, wanted *uint32, space idtable.Space, next func() uint32) (err error) {
	if wanted == nil {
		return nil
	}
	if *wanted < *limit {
		err = space.CheckLimit(next(), *wanted)
	}
	*limit = *wanted
	return err
}

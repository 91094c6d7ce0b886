package fsm

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table/idtable"
)

// hasShares reports whether a namespace is held to its fair share of space and job IDs.
func (t *tx) hasShares() bool { return t.Format() >= 3 && t.all.HasSeveralNamespaces() }

// fairShare returns the part of an amount that is three times the rest.
func fairShare(amount int64) int64 { return amount - (amount+3)/4 }

// checkJobShare refuses a job ID to a namespace that has used its share of them.
func (t *tx) checkJobShare() error {
	used, left := int64(t.JobIDs), int64(idtable.Jobs.Left(t.NextJob(), t.Shared.MaxJob))
	if !t.hasShares() || left == 0 || used < fairShare(used+left) { // with none left, the table has the better message
		return nil
	}
	return api.Exhausted.Errorf("the namespace %q has used %d job IDs, which is its share while %d are left for all; "+
		"ask an admin to raise max_job, or for a new namespace", t.Name, used, left)
}

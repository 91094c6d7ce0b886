package fsm

import (
	"iter"
	"math"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/history"
)

// The prunes of one entry share maxPruneSteps, so that they hold up other writes only
// briefly. A step is a job looked at.
const (
	maxPruneSteps = 2048
	deleteSteps   = 7
)

func (t *tx) pruneJobs(op api.PruneJobs) (api.Pruned, error) {
	pruned, from := api.Pruned{Jobs: []uint32{}}, uint32(math.MaxUint32)
	if op.From != nil {
		from = *op.From
	}
	// Newest first, so that children go before their parents.
	for _, job := range firstOf(t.JobIndex.Jobs(history.Filter{}, from, true), t.pruneStepsLeft()+1) {
		switch {
		case t.pruneStepsLeft() == 0:
			pruned.Next = &job
			return pruned, nil
		case !t.mayPrune(job, op):
		case op.DryRun:
			if pruned.Jobs = append(pruned.Jobs, job); t.hasChildren(job) {
				pruned.Parents = append(pruned.Parents, job)
			}
		case t.hasChildren(job):
		default:
			if _, err := t.deleteJob(api.DeleteJob{Job: job}); err == nil {
				pruned.Jobs = append(pruned.Jobs, job)
			}
			t.pruneSteps += deleteSteps
		}
		t.pruneSteps++
	}
	return pruned, nil
}

func (t *tx) pruneStepsLeft() int { return max(maxPruneSteps-t.pruneSteps, 0) }

func (t *tx) mayPrune(job uint32, op api.PruneJobs) bool {
	pulse, _ := t.Members.Pulse(job)
	if pulse.Alive > 0 || !t.Members.Ended(job) || t.NowMs-t.History.IdleSinceMs(job) < *op.OlderThanMs {
		return false
	}
	q := t.Tasks.Counts(job, 0)
	return (t.Members.EverJoined(job) || t.Tasks.HadTasks(job)) && (op.WithTasks || q.Pending+q.Running+q.Done+q.Dead == 0)
}

func (t *tx) hasChildren(job uint32) bool {
	children, _ := t.Jobs.Children(job, 0)
	return len(firstOf(children, 1)) > 0
}

// firstOf collects up to n items, so that their table may then be changed.
func firstOf[T any](all iter.Seq[T], n int) (items []T) {
	for item := range all {
		if len(items) == n {
			break
		}
		items = append(items, item)
	}
	return items
}

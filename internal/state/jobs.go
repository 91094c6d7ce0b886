package state

import (
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/history"
)

// DescribeJob completes a job from [Namespace.Jobs] with its settings, state and times.
func (n *Namespace) DescribeJob(job api.Job) api.Job {
	if job = n.Members.Describe(job); n.Format() >= 2 {
		return n.History.Describe(job)
	}
	return job
}

// Reindex must follow a change of a job's name, state, members or tasks. It reports
// whether the job has become active.
func (n *Namespace) Reindex(id uint32) (activated bool) {
	job, err := n.Jobs.Get(id)
	if err != nil {
		return false
	}
	pulse, _ := n.Members.Pulse(id)
	q := n.Tasks.Counts(id, 0)
	is := history.Filter{
		Label: n.History.Label(job), State: pulse.State,
		Active: !pulse.State.Closed() && (pulse.Alive > 0 || q.Pending+q.Running > 0),
	}
	return !n.JobIndex.Put(id, is).Active && is.Active
}

// Events yields a job's events, starting at the seq from.
func (n *Namespace) Events(job uint32, from uint64) (iter.Seq[api.Event], error) {
	_, err := n.Jobs.Get(job)
	return n.History.Events(job, from), err
}

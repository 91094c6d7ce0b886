package transport

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/history"
	"github.com/nsd/nsd/internal/state/notify"
)

var jobStates = []api.JobState{api.Open, api.Forming, api.Ready, api.Degraded, api.Finished, api.Failed}

type jobFilter struct {
	Name          *string `json:"name"           in:"query"`
	ChildrenOf    *uint32 `json:"children_of"    in:"query"`
	DescendantsOf *uint32 `json:"descendants_of" in:"query"`

	State  *api.JobState `json:"state"  in:"query"`
	Label  *string       `json:"label"  in:"query"`
	Active bool          `json:"active" in:"query"`
	Order  string        `json:"order"  in:"query"`
}

func (f jobFilter) Validate() error {
	named, children, descendants := f.Name != nil, f.ChildrenOf != nil, f.DescendantsOf != nil
	switch {
	case named && (children || descendants) || children && descendants:
		return api.BadRequest.Errorf("give only one of name, children_of and descendants_of")
	case f.State != nil && !slices.Contains(jobStates, *f.State):
		return api.BadRequest.Errorf("state is %q; give one of %v", clip(string(*f.State)), jobStates)
	case f.Order != "" && f.Order != "oldest" && !f.newest():
		return api.BadRequest.Errorf("order is %q; give oldest or newest", clip(f.Order))
	}
	return cmp.Or(checkNameIfGiven("name", f.Name), checkNameIfGiven("label", f.Label))
}

func checkNameIfGiven(field string, name *string) error {
	if name == nil {
		return nil
	}
	return api.CheckName(field, *name)
}

// mayBeSlow is true where a page can pass over any number of jobs.
func (f jobFilter) mayBeSlow() bool {
	return f.ChildrenOf != nil || f.DescendantsOf != nil || f.Active && (f.Label != nil || f.State != nil)
}

func (f jobFilter) newest() bool { return f.Order == "newest" }

// position turns a job's ID into its cursor, and back. Either order starts at 0.
func (f jobFilter) position(id uint32) uint32 {
	if f.newest() {
		return ^id
	}
	return id
}

type listedJob struct {
	api.Job
	position uint32
}

func listJobs(s *state.Namespace, f jobFilter, cursor uint32) (iter.Seq[listedJob], error) {
	ids, err := pickJobs(s, f, f.position(cursor))
	return func(yield func(listedJob) bool) {
		for id := range ids {
			if job, _ := s.Job(id); !yield(listedJob{job, f.position(id)}) {
				return
			}
		}
	}, err
}

func pickJobs(s *state.Namespace, f jobFilter, from uint32) (iter.Seq[uint32], error) {
	wanted := history.Filter{Label: *cmp.Or(f.Label, new("")), State: *cmp.Or(f.State, new(api.JobState)), Active: f.Active}
	if f.Name == nil && f.ChildrenOf == nil && f.DescendantsOf == nil {
		return s.JobIndex.Jobs(wanted, from, f.newest()), nil
	}
	lowest, highest := from, ^uint32(0)
	if f.newest() {
		lowest, highest = 0, from
	}
	jobs, err := relatedJobs(s, f, lowest)
	ids := func(yield func(uint32) bool) {
		for job := range jobs {
			if job.Job > highest || s.JobIndex.Picks(wanted, job.Job) && !yield(job.Job) {
				return
			}
		}
	}
	if err != nil || !f.newest() {
		return ids, err
	}
	all := slices.Collect(ids)
	slices.Reverse(all)
	return slices.Values(all), nil
}

// relatedJobs yields the job that has a name, or those below another.
func relatedJobs(s *state.Namespace, f jobFilter, from uint32) (iter.Seq[api.Job], error) {
	switch {
	case f.ChildrenOf != nil:
		return s.Jobs.Children(*f.ChildrenOf, from)
	case f.DescendantsOf != nil:
		return s.Jobs.Descendants(*f.DescendantsOf, from)
	}
	var found []api.Job
	if job, ok := s.Jobs.Named(*f.Name); ok && job.Job >= from {
		found = append(found, job)
	}
	return slices.Values(found), nil
}

type eventQuery struct {
	Job   uint32        `json:"job"   in:"path"`
	After uint64        `json:"after" in:"query"`
	Wait  time.Duration `json:"wait"  in:"query"`
}

// listEvents is a list that can wait for its first item.
func listEvents(c *call, req paging[eventQuery]) error {
	var from uint64
	q, p := req.Params, patience{Wait: req.Params.Wait, Stale: req.Stale}
	limit, err := req.parse(&from)
	if err := cmp.Or(err, p.check()); err != nil {
		return err
	}
	var events []api.Event
	var refusal error
	err = c.awaitIn(q.Job, p, func(s *state.Namespace) bool {
		var all iter.Seq[api.Event]
		if all, refusal = s.Events(q.Job, max(from, q.After+1, q.After)); refusal == nil { // After+1 may wrap
			events = take(all, limit+1)
		}
		return len(events) > 0 || refusal != nil
	}, notify.Events(q.Job))
	if err := cmp.Or(err, refusal); err != nil {
		return err
	}
	return sendPage(c, events, limit, func(e api.Event) uint64 { return e.Seq })
}

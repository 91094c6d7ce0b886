package membership

import (
	"iter"

	"github.com/nsd/nsd/api"
)

// Get returns a member, live or not.
func (ms *Members) Get(job uint32, id string) (api.Member, error) {
	j, err := ms.find(job)
	if err != nil {
		return api.Member{}, err
	}
	m := ms.member(job, id)
	if m == nil {
		return api.Member{}, errNoMember(job, id)
	}
	return ms.reply(j, m), nil
}

// A Filter picks some of a job's members. A nil field picks all.
type Filter struct {
	Role *string
	Vpid *uint32
}

// Position returns a member's sort key in [Members.List].
func Position(m api.Member) string { return listOrder(m.Role, m.Rank, m.ID) }

// List yields a job's members by role, then by rank, with the unranked last. It
// starts at a [Position], unless that is empty.
func (ms *Members) List(job uint32, f Filter, position string) (iter.Seq[api.Member], error) {
	j, err := ms.find(job)
	if err != nil {
		return nil, err
	}
	members := ms.indexed(job, byOrder, position)
	if f.Role != nil {
		if _, err := j.pickRole(f.Role); err != nil {
			return nil, err
		}
		members = ms.indexed(job, byOrder, max(position, *f.Role+sep))
	}
	if f.Vpid != nil {
		members = ms.indexed(job, byVpid+number(*f.Vpid), "")
	}
	return func(yield func(api.Member) bool) {
		for m := range members {
			if m.Role != or(f.Role, m.Role) || !yield(ms.reply(j, m)) {
				return
			}
		}
	}, nil
}

// Hosts yields the host of each rank of a role, starting at the rank from.
func (ms *Members) Hosts(job uint32, role *string, from uint32) (iter.Seq[api.RankHost], error) {
	j, err := ms.find(job)
	if err != nil {
		return nil, err
	}
	name, err := j.pickRole(role)
	if err != nil {
		return nil, err
	}
	if j.State == api.Forming {
		return nil, api.Conflict.Errorf("job %d is forming and has no ranks yet; wait until it is ready", job)
	}
	return func(yield func(api.RankHost) bool) {
		for m := range ms.indexed(job, byOrder+name+sep, number(from)) {
			if m.Placement == nil || !yield(api.RankHost{Rank: m.Placement.Rank, Host: m.Host}) {
				return
			}
		}
	}, nil
}

// Stats counts jobs by state, and their members.
type Stats struct {
	Jobs            map[api.JobState]int
	Alive, TimedOut int
}

// Stats visits every job.
func (ms *Members) Stats() Stats {
	c := Stats{Jobs: map[api.JobState]int{
		api.Open: 0, api.Forming: 0, api.Ready: 0, api.Degraded: 0, api.Finished: 0, api.Failed: 0,
	}}
	for j := range ms.jobs.Values() {
		c.Jobs[j.State]++
		c.Alive += j.Alive
		c.TimedOut += j.TimedOut
	}
	return c
}

package membership

import (
	"iter"

	"github.com/nsd/nsd/api"
)

// Heartbeats stay in the leader's memory. Only silence is logged: a whole ttl, which
// is a timeout, or part of one, so that the next leader need not count from zero.

// A LiveMember is what a leader must know to time a member out.
type LiveMember struct {
	Ref
	TTLMs, SilentMs int64
}

// LiveMembers yields every live member.
func (ms *Members) LiveMembers() iter.Seq[LiveMember] {
	return func(yield func(LiveMember) bool) {
		for m := range ms.members.Values() {
			if v, live := ms.LiveMember(m.ref()); live && !yield(v) {
				return
			}
		}
	}
}

// JobWithLiveMembers returns one, if there is any.
func (ms *Members) JobWithLiveMembers() (id uint32, ok bool) {
	for j := range ms.jobs.Values() {
		if j.Alive > 0 {
			return j.ID, true
		}
	}
	return 0, false
}

// LiveMember returns false if the incarnation is not live.
func (ms *Members) LiveMember(who Ref) (LiveMember, bool) {
	m := ms.member(who.Job, who.ID)
	if m == nil || !m.live() || m.Incarnation != who.Incarnation {
		return LiveMember{}, false
	}
	j, _ := ms.jobs.Get(who.Job)
	return LiveMember{who, j.TTLMs, m.SilentMs}, true
}

// RecordSilence records for how long a live member has been silent. After its ttl, it
// times out.
func (ms *Members) RecordSilence(env Env, who Ref, forMs int64) {
	if _, live := ms.LiveMember(who); !live {
		return
	}
	e, _ := ms.edit(env, who.Job)
	m := *e.member(who.Job, who.ID)
	if m.SilentMs = forMs; forMs >= e.TTLMs {
		e.lose(m, api.TimedOut, e.silentAtBlame(forMs))
	} else {
		e.put(m)
	}
	e.finish()
}

// ClearSilence refuses an incarnation that is not live, and otherwise resets its
// logged silence. That is safe to repeat, so it is not reported as a change.
func (ms *Members) ClearSilence(who Ref) error {
	j, err := ms.find(who.Job)
	if err != nil {
		return err
	}
	m, err := ms.current(j, who.ID, who.Incarnation)
	if err == nil && m.SilentMs > 0 && who.Incarnation != 0 {
		heard := *m
		heard.SilentMs = 0
		ms.storeMember(&heard, m)
	}
	return err
}

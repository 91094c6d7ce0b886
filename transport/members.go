package transport

import (
	"cmp"
	"iter"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/membership"
	"github.com/nsd/nsd/internal/state/notify"
)

type jobQuery struct {
	jobRef
	After *uint64 `json:"after" in:"query"`
}

func (q jobQuery) topic() notify.Topic { return notify.Loss(q.Job) } // every wait in a job has the rest

func (q jobQuery) get(s *state.Namespace) (api.Job, bool, error) {
	job, err := s.Job(q.Job)
	return job, q.After == nil || job.Epoch > *q.After, err
}

// placed reports whether a member has its rank or, being in an open pool, needs none.
func placed(m api.Member) bool { return m.Rank != nil || m.Role == "" }

func register(c *call, op api.Register, wait time.Duration) (api.Member, error) {
	member, replayed, err := commit[api.Member](c, op, wait)
	if err != nil || !replayed && (wait == 0 || placed(member)) {
		return member, err
	}
	incarnation := member.Incarnation
	var ended error
	err = c.awaitIn(op.Job, patience{Wait: wait}, func(s *state.Namespace) bool {
		if ended = s.Members.CheckLive(op.Job, op.ID, incarnation); ended != nil {
			return true
		}
		member, _ = s.Members.Get(op.Job, op.ID)
		pulse, _ := s.Members.Pulse(op.Job)
		// One whom a reform has left behind gets no rank until it registers again.
		return placed(member) || member.Generation < pulse.Generation
	}, notify.Member(op.Job, op.ID))
	return member, cmp.Or(err, ended)
}

func heartbeat(c *call, h api.Heartbeat) (api.Pulse, error) {
	if err := h.Validate(); err != nil {
		return api.Pulse{}, err
	}
	return c.backend.Heartbeat(c.r.Context(), c.namespace, h)
}

type memberRef struct {
	jobRef
	ID string `json:"id" in:"path"`
}

func (p memberRef) topic() notify.Topic { return notify.Member(p.Job, p.ID) }

func (p memberRef) get(s *state.Namespace) (api.Member, bool, error) {
	member, err := s.Members.Get(p.Job, p.ID)
	return member, err == nil && (placed(member) || member.State != api.Registered), err
}

type roleFilter struct {
	jobRef
	Role *string `json:"role" in:"query"`
}

func (f roleFilter) Validate() error {
	if f.Role == nil {
		return nil
	}
	return api.CheckName("role", *f.Role)
}

type memberFilter struct {
	roleFilter
	Vpid *uint32 `json:"vpid" in:"query"`
}

func listMembers(s *state.Namespace, f memberFilter, from string) (iter.Seq[api.Member], error) {
	return s.Members.List(f.Job, membership.Filter{Role: f.Role, Vpid: f.Vpid}, from)
}

func listHosts(s *state.Namespace, f roleFilter, from uint32) (iter.Seq[api.RankHost], error) {
	return s.Members.Hosts(f.Job, f.Role, from)
}

type groupRef struct {
	jobRef
	Group string `json:"group" in:"path"`
}

func listGroup(s *state.Namespace, p groupRef, from string) (iter.Seq[api.Member], error) {
	return s.Members.GroupMembers(p.Job, p.Group, from)
}

type groupQuery struct {
	groupRef
	After uint64 `json:"after" in:"query"`
}

func (q groupQuery) topic() notify.Topic { return notify.Group(q.Job, q.Group) }

func (q groupQuery) get(s *state.Namespace) (api.Group, bool, error) {
	group, err := s.Members.Group(q.Job, q.Group)
	return group, group.Drains > q.After, err
}

func arrive(c *call, op api.Arrive, wait time.Duration) (barrier api.Barrier, refusal error) {
	arrival, _, err := commit[membership.Arrival](c, op, wait)
	if err != nil {
		return barrier, err
	}
	look := func(nameMissing bool) probe {
		return func(s *state.Namespace) bool {
			barrier, refusal = s.Members.Barrier(op, arrival, nameMissing)
			return barrier.Released || refusal != nil
		}
	}
	err = c.awaitIn(op.Job, patience{Wait: wait}, look(false), notify.Barrier(op.Job, op.Name), notify.Member(op.Job, op.Member))
	if err == nil && refusal == nil && !barrier.Released {
		_, err = c.probe(look(true))
	}
	return barrier, cmp.Or(err, refusal)
}

type barrierFilter struct{ jobRef }

// mayBeSlow is true since each barrier of a page names up to [api.MaxMissing] members.
func (barrierFilter) mayBeSlow() bool { return true }

func listBarriers(s *state.Namespace, p barrierFilter, from string) (iter.Seq[api.OpenBarrier], error) {
	return s.Members.OpenBarriers(p.Job, from)
}

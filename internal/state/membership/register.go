package membership

import (
	"cmp"
	"net/netip"

	"github.com/nsd/nsd/api"
)

// Register applies op, which came from the address caller.
func (ms *Members) Register(env Env, op api.Register, caller string) (api.Member, error) {
	e, err := ms.edit(env, op.Job)
	if err != nil {
		return api.Member{}, err
	}
	if e.State.Closed() {
		return api.Member{}, api.Conflict.Errorf("job %d is %s; create a new one, with renew to keep the name", e.ID, e.State)
	}
	old := e.member(e.ID, op.ID)
	_, fenced := e.current(e.before, op.ID, op.Incarnation)
	switch {
	case op.Incarnation != 0 && fenced == nil:
		err = e.refresh(*old, op)
	case op.Incarnation != 0 && !op.Replace:
		err = fenced
	case old != nil && old.live() && !op.Replace:
		err = api.Conflict.Errorf("the member %q is live, on %s with pid %d; use another ID, or replace it", op.ID, old.Host, old.PID)
	default:
		err = e.newIncarnation(old, op, caller)
	}
	if err != nil {
		return api.Member{}, err
	}
	e.finish()
	return e.reply(&e.job, e.member(e.ID, op.ID)), nil
}

// refresh registers a live member for the current generation.
func (e *edit) refresh(m member, op api.Register) error {
	if or(op.Role, m.Role) != m.Role {
		if _, err := e.pickRole(op.Role); err != nil {
			return err
		}
	}
	if field := m.differsFrom(or(op.Role, m.Role), cmp.Or(op.Host, m.Host), or(op.Slots, m.Slots)); field != "" {
		return api.Conflict.Errorf("the member %q has another %s; only its data may change, unless it is replaced", m.ID, field)
	}
	if m.Seat == awaited {
		m.Seat = seated
	}
	if err := e.reserveRank(&m, op.Rank); err != nil {
		return err
	}
	m.Data, m.Generation, m.SilentMs, m.FormerSlot = or(op.Data, m.Data), e.Generation, 0, nil
	e.put(m)
	return nil
}

// differsFrom names a field that decides a member's placement and is not as given.
func (m *member) differsFrom(role, host string, slots uint32) string {
	switch {
	case m.Role != role:
		return "role"
	case m.Host != host:
		return "host"
	case m.Slots != slots:
		return "number of slots"
	}
	return ""
}

// newIncarnation gives an ID a new incarnation. old is its last, if it had one.
func (e *edit) newIncarnation(old *member, op api.Register, caller string) (err error) {
	m := member{
		Job: e.ID, ID: op.ID, IP: canonical(cmp.Or(op.IP, caller)), PID: op.PID,
		Slots: or(op.Slots, 1), Data: or(op.Data, ""),
		State: api.Registered, Incarnation: e.Incarnations + 1, Generation: e.Generation,
	}
	m.Host, m.Arrival = cmp.Or(op.Host, m.IP), m.Incarnation
	if m.Role, err = e.pickRole(op.Role); err != nil {
		return err
	}
	if err := e.checkAdmitted(&m); err != nil {
		return err
	}
	newcomer, err := e.findSeat(&m, old)
	if err != nil {
		return err
	}
	if err := e.reserveRank(&m, op.Rank); err != nil {
		return err
	}
	if old != nil {
		m.Vpid = old.Vpid
	} else if m.Vpid, err = e.env.ReserveVpid(e.ID); err != nil {
		return err
	}

	// Nothing can fail from here on.
	if old != nil && old.live() {
		e.endIncarnation(old, true)
		e.env.Record(e.ID, e.lossOf(old))
	}
	if newcomer {
		e.NewcomerMs = e.env.NowMs()
	}
	e.Incarnations, e.HadMembers, e.recovered = m.Incarnation, true, m.Resumed
	e.put(m)
	e.env.Changed(e.ID, Member, m.ID)
	return nil
}

// canonical gives an address one spelling, so that it makes one host.
func canonical(ip string) string {
	if addr, err := netip.ParseAddr(ip); err == nil {
		return addr.Unmap().WithZone("").String()
	}
	return ip
}

// findSeat sets the seat of a new incarnation, and reports whether it is a
// newcomer, which restarts the job's settle time.
func (e *edit) findSeat(m, old *member) (newcomer bool, err error) {
	r := e.role(m.Role)
	switch {
	case r == nil:
		return false, nil
	case old != nil && old.Placement != nil:
		if field := old.differsFrom(m.Role, m.Host, m.Slots); field != "" {
			return false, api.Conflict.Errorf("%q holds rank %d with another %s; register it as it was, or reform the job first",
				m.ID, old.Placement.Rank, field)
		}
		m.Seat, m.Placement, m.Resumed = seated, old.Placement, true
	case old != nil && old.live() && old.Role == m.Role:
		if m.Seat, m.Arrival = old.Seat, old.Arrival; m.Seat == awaited {
			m.Seat = seated
		}
	case e.State == api.Forming && r.Seated < r.Max:
		m.Seat = seated
		return true, nil
	default:
		m.Seat = spare
		return r.Seated+r.Spares < r.Max, nil
	}
	return false, nil
}

// reserveRank reserves a rank for m, unless rank is nil.
func (e *edit) reserveRank(m *member, rank *uint32) error {
	if rank == nil {
		return nil
	}
	r, holder := e.role(m.Role), e.first(e.ID, byWanted+m.Role+sep+number(*rank))
	switch {
	case r == nil:
		return api.Conflict.Errorf("job %d has no roles and gives no ranks; leave rank out", e.ID)
	case m.Placement != nil && m.Placement.Rank == *rank:
		return nil
	case m.Placement != nil:
		return api.Conflict.Errorf("%q has rank %d, not %d; reform the job to change that", m.ID, m.Placement.Rank, *rank)
	case int(*rank) >= r.Min:
		return api.Conflict.Errorf("rank %d is not below the role's min of %d, and may never exist; ask for a lower one", *rank, r.Min)
	case m.Seat != seated:
		return api.Conflict.Errorf("no seat is left for rank %d in generation %d; leave rank out, to wait as a spare",
			*rank, e.Generation)
	case holder != nil && holder.ID != m.ID:
		return api.Conflict.Errorf("rank %d is taken by %q on %s; ask for another", *rank, holder.ID, holder.Host)
	}
	m.Wanted = rank
	return nil
}

// Unregister applies op. Repeating it changes nothing.
func (ms *Members) Unregister(env Env, op api.Unregister) (api.Member, error) {
	e, err := ms.edit(env, op.Job)
	if err != nil {
		return api.Member{}, err
	}
	m := e.member(e.ID, op.ID)
	if m != nil && m.State == api.Unregistered && cmp.Or(op.Incarnation, m.Incarnation) == m.Incarnation {
		return withoutReason(e.reply(e.before, m)), nil
	}
	if m, err = e.current(e.before, op.ID, op.Incarnation); err != nil {
		return api.Member{}, err
	}
	left := *m
	left.Done, left.Reason = op.Done, op.Reason
	if heldRank := m.Placement != nil || m.Seat == awaited; op.Reason != "" || heldRank && !op.Done {
		m = e.lose(left, api.Unregistered, op.Reason != "")
	} else {
		m = e.markGone(left, api.Unregistered)
	}
	e.finish()
	return withoutReason(e.reply(&e.job, m)), nil
}

// withoutReason makes a write's reply the same as its retry's, which is stored.
func withoutReason(m api.Member) api.Member {
	m.Reason = ""
	return m
}

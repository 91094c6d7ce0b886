package membership

import (
	"slices"

	"github.com/nsd/nsd/api"
)

// An edit is one operation's change to one job. The operation changes members,
// and finish updates the job to match.
type edit struct {
	*Members
	job    // a private copy
	before *job
	env    Env
	// recovered says that a ranked member has a new incarnation.
	recovered bool
	// lostOne says that an incarnation has ended with its work not done.
	lostOne bool
	// news is published at the finish, when the job matches its members.
	news []memberNews
	// rootMoved says that a root, which all ranks of its role show, has changed or gone.
	rootMoved bool
}

type memberNews struct {
	member  *member
	dropped bool
}

func (ms *Members) edit(env Env, id uint32) (*edit, error) {
	j, err := ms.find(id)
	if err != nil {
		return nil, err
	}
	e := &edit{Members: ms, job: *j, before: j, env: env}
	e.Roles = slices.Clone(j.Roles)
	return e, nil
}

// put stores a member in place of the one with its ID.
func (e *edit) put(m member) *member {
	old := e.member(e.ID, m.ID)
	if old != nil {
		if e.count(old, -1); old.Seat == spare {
			m.Generation = e.generationOf(old)
		}
		e.rootMoved = e.rootMoved || e.isRoot(old) && old.asRoot() != m.asRoot()
	}
	if old == nil || old.shown() != m.shown() {
		e.news = append(e.news, memberNews{member: &m})
	}
	e.storeMember(&m, old)
	e.count(&m, +1)
	return &m
}

func (e *edit) drop(m *member) {
	e.news = append(e.news, memberNews{member: m, dropped: true})
	e.rootMoved = e.rootMoved || e.isRoot(m)
	e.eraseMember(m)
	e.count(m, -1)
}

func (e *edit) isRoot(m *member) bool { return m.Placement != nil && e.role(m.Role).Root == m.ID }

// count adds a member to the job's counts, or takes it out.
func (e *edit) count(m *member, n int) {
	switch {
	case m.live():
		e.Alive += n
	case m.Placement != nil && !m.Done:
		e.Lost += n
	}
	if m.State == api.TimedOut {
		e.TimedOut += n
	}
	switch r := e.role(m.Role); m.Seat {
	case spare:
		r.Spares += n
	case awaited:
		r.Awaited += n
		r.Seated += n
	case seated:
		r.Seated += n
	}
}

// finish derives the job's state from its members, and stores it.
func (e *edit) finish() {
	switch {
	case e.State == api.Forming:
		e.seatSpares()
		if e.maySeal(e.env.NowMs()) {
			note := e.replaceFailing()
			e.seal()
			e.record(api.EventSealed, e.describeSize()+note)
		}
	case !e.sealed():
	case e.Lost > 0:
		e.State = api.Degraded
	case e.every(func(r role) bool { return r.Seated == 0 }):
		e.State = api.Finished
		e.record(api.EventFinished, "every rank is done")
	default:
		e.State = api.Ready
	}
	change := Detail
	if e.State != e.before.State || e.Generation != e.before.Generation || e.recovered ||
		e.before.waiting() == 0 && e.waiting() > 0 {
		e.Epoch++
		change = Epoch
	} else if e.lostOne && e.State == api.Open && e.env.Format() >= 3 {
		e.Epoch++
		change = Loss
	}
	e.storeJob(new(e.job))
	e.env.Changed(e.ID, change, "")
	e.publish()
}

func (e *edit) publish() {
	for _, n := range e.news {
		e.env.Publish(e.reply(&e.job, n.member), n.dropped)
	}
	// A reform has put every rank anew, but no spare, although those show the job's generation.
	reformed := e.Generation != e.before.Generation
	if reformed && !e.every(func(r role) bool { return r.Spares == 0 }) || !reformed && e.rootMoved {
		e.env.PublishAll(e.ID)
	}
	e.news, e.rootMoved = nil, false
}

func (e *edit) record(kind api.EventKind, message string) api.Event {
	return e.env.Record(e.ID, api.Event{Kind: kind, Generation: e.Generation, Message: message})
}

// seatSpares gives the free seats to the spares that have waited longest.
func (e *edit) seatSpares() {
	for i := range e.Roles {
		for r := &e.Roles[i]; r.Spares > 0 && r.Seated < r.Max; {
			m := *e.first(e.ID, byArrival+r.Name+sep)
			m.Seat = seated
			e.put(m)
		}
	}
}

// endIncarnation takes a member out of its groups and barriers, but not its seat.
func (e *edit) endIncarnation(m *member, lost bool) {
	e.lostOne = e.lostOne || !m.Done
	for _, group := range e.linked(e.ID, groupsOf+m.ID+sep) {
		e.leave(group, m.ID)
	}
	if m.Placement != nil {
		e.withdraw(m)
	}
	e.env.Changed(e.ID, Member, m.ID)
	e.env.Gone(m.ref(), lost)
}

// markGone records that a live member has gone.
func (e *edit) markGone(m member, how api.MemberState) *member {
	e.endIncarnation(&m, how == api.TimedOut)
	m.State, m.GoneMs = how, e.env.NowMs()
	m.Seat, m.Wanted, m.SilentMs = noSeat, nil, 0
	return e.put(m)
}

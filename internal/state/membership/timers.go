package membership

import (
	"cmp"
	"math"
	"strings"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

const (
	forgetMs = 3600 * 1000 // after which an unranked member that is gone is forgotten
	// keepReleasedMs outlasts any wait at a barrier that was released and deleted.
	keepReleasedMs = 2 * int64(api.MaxWait/1e6)
	// maxCleanups bounds the pause when many fall due at once.
	maxCleanups = 4096
)

// A timer is something to do when the state's clock gets there. Each is derived
// from a row, and is put and deleted with that row.
type timer struct {
	atMs   int64
	job    uint32
	action action
	name   string
}

type action uint8

const (
	none action = iota
	settle
	evictAwaited
	forgetMember
	forgetBarrier
)

func compareTimers(a, b timer) int {
	return cmp.Or(cmp.Compare(a.atMs, b.atMs), cmp.Compare(a.job, b.job),
		cmp.Compare(a.action, b.action), strings.Compare(a.name, b.name))
}

// timers holds each job's timers apart, so that they can go with it at once.
type timers struct {
	byJob    *table.Table[timer, struct{}]
	earliest *table.Table[timer, struct{}] // of each job
}

func newTimers() timers {
	free := table.Flat[timer, struct{}](0) // their rows have paid
	byJob := func(a, b timer) int { return cmp.Or(cmp.Compare(a.job, b.job), compareTimers(a, b)) }
	return timers{table.NewGrouped(byJob, free, func(t timer) int64 { return int64(t.job) }), table.New(compareTimers, free)}
}

func (ts timers) clone() timers { return timers{ts.byJob.Clone(), ts.earliest.Clone()} }

func (ts timers) first() (timer, bool) {
	t, _, ok := ts.earliest.First()
	return t, ok
}

func (ts timers) add(t timer) {
	if t.action != none {
		ts.change(t.job, func() { ts.byJob.Put(t, struct{}{}) })
	}
}

func (ts timers) remove(t timer) {
	if t.action != none {
		ts.change(t.job, func() { ts.byJob.Delete(t) })
	}
}

func (ts timers) drop(job uint32) { ts.change(job, func() { ts.byJob.DeleteGroup(timer{job: job}) }) }

// change edits a job's timers, and keeps its earliest up to date.
func (ts timers) change(job uint32, edit func()) {
	before := ts.earliestOf(job)
	edit()
	if after := ts.earliestOf(job); after != before {
		if ts.earliest.Delete(before); after.action != none {
			ts.earliest.Put(after, struct{}{})
		}
	}
}

func (ts timers) earliestOf(job uint32) timer {
	for t := range ts.byJob.From(timer{job: job, atMs: math.MinInt64}) {
		if t.job == job {
			return t
		}
		break
	}
	return timer{}
}

func (j *job) deadline() timer {
	switch {
	case j.State != api.Forming:
	case j.hasMinimum():
		return timer{atMs: j.NewcomerMs + j.SettleMs, job: j.ID, action: settle}
	case !j.every(func(r role) bool { return r.Awaited == 0 }):
		return timer{atMs: j.ReformedMs + j.RejoinMs, job: j.ID, action: evictAwaited}
	}
	return timer{}
}

func (m *member) cleanup() timer {
	if m.live() || m.Placement != nil {
		return timer{}
	}
	return timer{atMs: m.GoneMs + forgetMs, job: m.Job, action: forgetMember, name: m.ID}
}

func (b barrier) cleanup() timer {
	if !b.Deleted {
		return timer{}
	}
	return timer{atMs: b.DeletedMs + keepReleasedMs, job: b.Job, action: forgetBarrier, name: b.Name}
}

// NextDeadline returns when a forming job will next change by itself.
func (ms *Members) NextDeadline() (atMs int64, ok bool) {
	t, ok := ms.deadlines.first()
	return t.atMs, ok
}

// NextCleanup returns when something will next be forgotten.
func (ms *Members) NextCleanup() (atMs int64, ok bool) {
	t, ok := ms.cleanups.first()
	return t.atMs, ok
}

// Advance fires the timers that are due.
func (ms *Members) Advance(env Env) {
	for ms.fireFirst(env, ms.deadlines) {
	}
	for range maxCleanups {
		if !ms.fireFirst(env, ms.cleanups) {
			return
		}
	}
}

func (ms *Members) fireFirst(env Env, timers timers) bool {
	t, ok := timers.first()
	if !ok || t.atMs > env.NowMs() {
		return false
	}
	timers.remove(t)
	e, err := ms.edit(env, t.job)
	if err != nil {
		return true
	}
	switch t.action {
	case evictAwaited:
		for _, m := range e.nonSpares() {
			if m.Seat == awaited {
				e.lose(*m, api.TimedOut, false)
			}
		}
	case forgetMember:
		e.drop(e.member(e.ID, t.name))
	case forgetBarrier:
		e.released.Delete(table.PairOf(e.ID, t.name))
	}
	e.finish()
	return true
}

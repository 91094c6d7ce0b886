// Package liveness is one leader's count of how long each member has been silent; to it, a
// lease is one more member. It has no clock and no locks: time is an argument, and passes only while the
// leader serves.
//
// A timeout must never be early, so a new leader counts from its own start. With
// frequent elections, a dead member would then never time out. So a leader that has
// had no heartbeat from a member logs the silence so far at intervals, and the next
// leader counts on from there. For any other member, it logs only the timeout.
package liveness

import (
	"container/heap"

	"github.com/nsd/nsd/internal/state"
)

// reportIntervalMs returns how much silence is worth a report. It is less than half of the
// ttl, so that a leader who lasts that long commits one, and more than the third
// that a client usually leaves between heartbeats.
func reportIntervalMs(ttlMs int64) int64 { return ttlMs * 3 / 8 }

// A Tracker times members' heartbeats. The zero value is ready to use.
type Tracker struct {
	members map[state.Timed]*member
	checks  checks
}

type member struct {
	who     state.Timed
	ttlMs   int64
	sinceMs int64 // when its silence began
	checkMs int64 // when to look at it again; a heartbeat does not move this
	heard   bool  // by this leader
	// reports counts the reports of it, and cleared those that a logged heartbeat
	// has answered.
	reports, cleared uint64
}

// Watch starts to track a member from its logged silence, unless it is tracked already.
func (t *Tracker) Watch(who state.Timed, live state.Timing, nowMs int64) {
	if t.members[who] != nil {
		return
	}
	if t.members == nil {
		t.members = map[state.Timed]*member{}
	}
	m := &member{who: who, ttlMs: live.TTLMs, sinceMs: nowMs - live.SilentMs}
	if live.SilentMs > 0 {
		m.reports++
	}
	m.schedule(nowMs)
	t.members[who] = m
	heap.Push(&t.checks, m)
}

func (m *member) schedule(nowMs int64) {
	if m.checkMs = m.sinceMs + m.ttlMs; !m.heard {
		m.checkMs = min(m.checkMs, nowMs+reportIntervalMs(m.ttlMs))
	}
}

// Heartbeat counts a heartbeat. If the member's silence has been reported, it returns a
// mark other than 0: the heartbeat must then follow that report through the log,
// and the mark be passed to Clear.
func (t *Tracker) Heartbeat(who state.Timed, nowMs int64) (mark uint64) {
	m := t.members[who]
	if m == nil {
		return 0
	}
	m.sinceMs, m.heard = nowMs, true
	if m.cleared == m.reports {
		return 0
	}
	return m.reports
}

// Clear notes that a heartbeat with this mark is in the log.
func (t *Tracker) Clear(who state.Timed, mark uint64) {
	if m := t.members[who]; m != nil {
		m.cleared = max(m.cleared, mark)
	}
}

// Len returns how many members are tracked.
func (t *Tracker) Len() int { return len(t.checks) }

// Sweep passes each silence that should be logged to report, up to limit of them,
// and forgets the members that are no longer live. A timeout is reported again
// until it has taken effect.
func (t *Tracker) Sweep(nowMs int64, limit int, live func(state.Timed) bool, report func(state.Timed, int64)) {
	for limit > 0 && len(t.checks) > 0 && t.checks[0].checkMs <= nowMs {
		m := t.checks[0]
		if !live(m.who) {
			delete(t.members, heap.Pop(&t.checks).(*member).who)
			continue
		}
		if silentMs := nowMs - m.sinceMs; silentMs >= m.ttlMs || !m.heard {
			m.reports++
			limit--
			report(m.who, silentMs)
		}
		m.schedule(nowMs)
		m.checkMs = max(m.checkMs, nowMs+1)
		heap.Fix(&t.checks, 0)
	}
}

// checks is a heap, with the member to look at next on top.
type checks []*member

func (c checks) Len() int           { return len(c) }
func (c checks) Less(i, j int) bool { return c[i].checkMs < c[j].checkMs }
func (c checks) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *checks) Push(m any)        { *c = append(*c, m.(*member)) }

func (c *checks) Pop() any {
	last := len(*c) - 1
	m := (*c)[last]
	(*c)[last], *c = nil, (*c)[:last]
	return m
}

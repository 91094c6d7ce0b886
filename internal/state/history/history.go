// Package history holds what happened to each job and when, and the index by which
// jobs are listed.
//
// Its times are for display and decide nothing, except a job's idle time, which is on
// the state's clock. Each job has its own latest time, so that a leader with a wrong
// wall clock affects only the jobs that change while it leads.
package history

import (
	"cmp"
	"errors"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
	"github.com/nsd/nsd/internal/table/record"
)

// Estimates of a row's memory, apart from its strings.
const (
	jobCost   = 144
	eventCost = 208
)

// History is the history of every job.
type History struct {
	// sinceMs is when the cluster began to keep one, on the state's clock.
	sinceMs int64
	jobs    *table.Table[uint32, job]
	events  *table.Table[eventKey, *event]
}

// A job from before the upgrade has no row until something happens to it.
type job struct {
	ID    uint32 `codec:"id"`
	Label string `codec:"label,omitempty"`
	Owner string `codec:"owner,omitempty"`

	// On the wall clock.
	CreatedMs int64 `codec:"created_ms,omitempty"`
	EndedMs   int64 `codec:"ended_ms,omitempty"`
	LatestMs  int64 `codec:"latest_ms,omitempty"`

	IdleMs int64 `codec:"idle_ms,omitempty"` // on the state's clock

	LastSeq      uint64 `codec:"last_seq,omitempty"`
	FirstFailure uint64 `codec:"first_failure,omitempty"`
	// The run of lost events that ends the history: its length, and when it began on the state's clock.
	Losses   int   `codec:"losses,omitempty"`
	LossesMs int64 `codec:"losses_ms,omitempty"`
}

// New returns the history of no jobs.
func New() *History {
	return &History{
		jobs:   table.New(cmp.Compare, func(_ uint32, j job) int { return jobCost + len(j.Label) + len(j.Owner) }),
		events: table.New(table.ComparePairs, func(_ eventKey, e *event) int { return e.bytes() }),
	}
}

// Begin notes the upgrade, from which older jobs count their idle time.
func (h *History) Begin(nowMs int64) { h.sinceMs = nowMs }

func (h *History) job(id uint32) job {
	j, _ := h.jobs.Get(id)
	j.ID = id
	return j
}

func (h *History) update(id uint32, change func(*job)) {
	j := h.job(id)
	change(&j)
	h.jobs.Put(id, j)
}

// SetLabel keeps the name that a job was made with, when it loses that to another.
func (h *History) SetLabel(id uint32, label string) { h.update(id, func(j *job) { j.Label = label }) }

// SetOwner records whose token made a job.
func (h *History) SetOwner(id uint32, owner string) { h.update(id, func(j *job) { j.Owner = owner }) }

// ResetIdle starts a job's idle time anew.
func (h *History) ResetIdle(id uint32, nowMs int64) { h.update(id, func(j *job) { j.IdleMs = nowMs }) }

// IdleSinceMs returns when that last happened.
func (h *History) IdleSinceMs(id uint32) int64 { return max(h.job(id).IdleMs, h.sinceMs) }

// LatestMs returns the wall time of a job's last event.
func (h *History) LatestMs(id uint32) int64 { return h.job(id).LatestMs }

// Stamp notes the time of an event, which may be the job's start or end, and returns it.
func (h *History) Stamp(id uint32, kind api.EventKind, wallMs int64) time.Time {
	h.update(id, func(j *job) {
		switch j.LatestMs = wallMs; kind {
		case api.EventCreated:
			j.CreatedMs = wallMs
		case api.EventFinished, api.EventFailed, api.EventCanceled:
			j.EndedMs = wallMs
		}
	})
	return record.Time(wallMs)
}

// Label returns the name that a job was made with.
func (h *History) Label(of api.Job) string { return cmp.Or(of.Name, h.job(of.Job).Label) }

// Describe completes the reply for a job.
func (h *History) Describe(reply api.Job) api.Job {
	j := h.job(reply.Job)
	reply.Label, reply.Owner = h.Label(reply), j.Owner
	reply.CreatedAt, reply.EndedAt = record.Time(j.CreatedMs), record.Time(j.EndedMs)
	return reply
}

// Drop frees the history of a deleted job.
func (h *History) Drop(id uint32) {
	h.jobs.Delete(id)
	table.DeleteUnder(h.events, id)
}

// Bytes estimates the memory of all tables.
func (h *History) Bytes() int64 { return h.jobs.Bytes() + h.events.Bytes() }

// EventBytes is the events' part of [History.Bytes].
func (h *History) EventBytes() int64 { return h.events.Bytes() }

// BytesOf is a job's part of [History.EventBytes].
func (h *History) BytesOf(job uint32) (bytes int64) {
	for _, e := range table.Under(h.events, job, 0) {
		bytes += int64(e.bytes())
	}
	return bytes
}

// Clone returns an independent copy in constant time.
func (h *History) Clone() *History { return &History{h.sinceMs, h.jobs.Clone(), h.events.Clone()} }

// Save writes the history, which at format 1 is nothing.
func (h *History) Save(put record.Put) {
	if h.sinceMs != 0 {
		put("history.since", h.sinceMs)
	}
	record.Write(put, "history.jobs", h.jobs.Values())
	record.Write(put, "history.events", h.events.Values())
}

// Load fills an empty history with what Save wrote.
func (h *History) Load(next record.Next) error {
	record.ReadAll(next, "history.since", h.Begin)
	record.ReadAll(next, "history.jobs", func(j job) { h.jobs.Put(j.ID, j) })
	return record.Read(next, "history.events", func(e event) error {
		if e.Seq > h.job(e.Job).LastSeq {
			return errors.New("an event does not fit its job")
		}
		h.store(e)
		return nil
	})
}

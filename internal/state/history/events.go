package history

import (
	"fmt"
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/table"
)

// Of the members that are lost one after another within lossWindowMs, namedLosses
// get an event each. The last of those counts the rest.
const (
	namedLosses  = 4
	lossWindowMs = 30_000
)

type eventKey = table.Pair[uint32, uint64] // job, seq

// An event is never changed once it is stored.
type event struct {
	Job       uint32 `codec:"job"`
	api.Event `codec:"event"`
	MoreLost  int  `codec:"more_lost,omitempty"`
	Added     bool `codec:"added,omitempty"` // by an [api.AddOutput]
}

func (e *event) bytes() int {
	return eventCost + len(e.Message) + len(e.Member) + len(e.Host) + len(e.Output)
}

func (e *event) reply() api.Event {
	reply := e.Event
	if reply.MoreLost = e.MoreLost; e.MoreLost > 0 {
		reply.Message += fmt.Sprintf("; %d more went at about that time", e.MoreLost)
	}
	return reply
}

func (h *History) store(e event) { h.events.Put(table.PairOf(e.Job, e.Seq), &e) }

// change does nothing if the event is no longer kept.
func (h *History) change(id uint32, seq uint64, change func(*event)) {
	if old, ok := h.events.Get(table.PairOf(id, seq)); ok {
		e := *old
		change(&e)
		h.store(e)
	}
}

// Add appends an event to a job's history, and returns its seq.
func (h *History) Add(id uint32, e api.Event, nowMs int64) uint64 {
	j := h.job(id)
	switch {
	case e.Kind != api.EventLost:
		j.Losses = 0
	case j.Losses == 0 || nowMs-j.LossesMs >= lossWindowMs:
		j.Losses, j.LossesMs = 1, nowMs
	case j.Losses < namedLosses:
		j.Losses++
	default:
		h.change(id, j.LastSeq, func(last *event) { last.MoreLost++ })
		return j.LastSeq
	}
	j.LastSeq++
	if e.Kind == api.EventFailure && j.FirstFailure == 0 {
		j.FirstFailure = j.LastSeq
	}
	if oldest := j.LastSeq - api.MaxEvents; j.LastSeq > api.MaxEvents && oldest != j.FirstFailure {
		h.events.Delete(table.PairOf(id, oldest))
	}
	e.Seq = j.LastSeq
	h.store(event{Job: id, Event: e})
	h.jobs.Put(id, j)
	return e.Seq
}

// WantsOutput reports whether op is neither a repeat nor one too many for its generation.
func (h *History) WantsOutput(op api.AddOutput) bool {
	added := 0
	for _, e := range table.Under(h.events, op.Job, 0) {
		if e.Added && e.Generation == op.Generation {
			if added++; e.Member == op.Member && sameRank(e.Rank, op.Rank) {
				return false
			}
		}
	}
	return added < api.MaxAddedOutputs
}

func sameRank(a, b *uint32) bool { return a == b || a != nil && b != nil && *a == *b }

// CountOutput marks an event as one that [History.WantsOutput] counts.
func (h *History) CountOutput(id uint32, seq uint64) {
	h.change(id, seq, func(e *event) { e.Added = true })
}

// Amend gives a failure event the member, host, rank and message of its true cause.
func (h *History) Amend(id uint32, seq uint64, cause api.Event) {
	h.change(id, seq, func(e *event) {
		e.Member, e.Host, e.Rank, e.Message = cause.Member, cause.Host, cause.Rank, cause.Message
		if e.Output != "" {
			e.Message += "; the output is from a peer that failed after it"
		}
	})
}

// Events yields in order the events that a job has kept, starting at the seq from.
func (h *History) Events(id uint32, from uint64) iter.Seq[api.Event] {
	return table.Map(table.Under(h.events, id, from), (*event).reply)
}

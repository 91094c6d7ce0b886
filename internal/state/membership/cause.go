package membership

import (
	"fmt"

	"github.com/nsd/nsd/api"
)

// When a node is lost, its peers' processes fail on their broken connections, and
// often say so before the loss is known. So the blame for a failure is provisional:
// it moves to a ranked member that turns out to have been lost first.

const (
	// heartbeatSlackMs allows for a lost member's last heartbeat to seem later than it was.
	heartbeatSlackMs = 500
	// maxStrikes is in how many generations in a row a member may fail first before it makes way.
	maxStrikes = 2
)

// A blame is a failure that is laid on a member that was live.
type blame struct {
	Member     string `codec:"member"`
	Generation uint64 `codec:"generation"`
	AtMs       int64  `codec:"at_ms"`
	Event      uint64 `codec:"event"`
	// Strikes counts the generations in a row in which it said that its own process failed.
	Strikes int `codec:"strikes,omitempty"`
}

// fail records why a generation ended. own is the member whose process failed, if it said so.
func (e *edit) fail(generation uint64, f api.Failure, own, output string) {
	if e.LastFailure = &f; e.env.Format() < 2 {
		return
	}
	event := api.Event{
		Kind: api.EventFailure, Generation: generation, Member: own, Host: f.Host, Rank: f.Rank, Message: f.Message, Output: output,
	}
	var lost *member
	if generation == e.Generation { // or its ranks are gone
		if lost = e.firstLost(); own == "" {
			event.Member = e.named(f)
		}
	}
	event = e.env.Record(e.ID, event)
	e.LastFailure.At = event.At

	last, m := e.Blame, e.member(e.ID, event.Member)
	e.Blame = nil
	switch {
	case m == nil:
	case !m.live() && m.Reason != "": // which says more than a peer can know
		e.amend(event.Seq, m)
	case !m.live():
	case lost != nil:
		e.amend(event.Seq, lost)
	default:
		e.Blame = &blame{Member: m.ID, Generation: generation, AtMs: e.env.NowMs(), Event: event.Seq}
		if own != "" {
			e.Blame.Strikes = 1 + last.strikesOf(own, generation-1)
		}
	}
}

func (b *blame) strikesOf(id string, generation uint64) int {
	if b == nil || b.Member != id || b.Generation != generation {
		return 0
	}
	return b.Strikes
}

// named returns the one ranked member that fits a failure's host and rank, or "".
func (e *edit) named(f api.Failure) string {
	var onHost, withRank []string
	for _, m := range e.nonSpares() {
		if p := m.Placement; p != nil && m.Host == f.Host {
			onHost = append(onHost, m.ID)
			if f.Rank != nil && p.FirstSlot <= uint64(*f.Rank) && uint64(*f.Rank) < p.FirstSlot+uint64(m.Slots) {
				withRank = append(withRank, m.ID)
			}
		}
	}
	switch {
	case len(withRank) == 1:
		return withRank[0]
	case len(onHost) == 1:
		return onHost[0]
	}
	return ""
}

// firstLost returns the ranked member that was first to be lost, or nil. One that left
// and gave no reason chose to go, so its peers' own account stands.
func (e *edit) firstLost() (first *member) {
	for _, m := range e.nonSpares() {
		chose := m.Done || m.State == api.Unregistered && m.Reason == ""
		if m.Placement != nil && !m.live() && !chose && (first == nil || m.GoneMs < first.GoneMs) {
			first = m
		}
	}
	return first
}

// amend makes a lost member the cause of the last failure, whose event is seq.
func (e *edit) amend(seq uint64, lost *member) {
	e.Blame = nil
	if cause := e.lossOf(lost); e.env.Amend(e.ID, seq, cause) {
		e.LastFailure = &api.Failure{Rank: cause.Rank, Host: cause.Host, Message: cause.Message, At: e.LastFailure.At}
	}
}

// lose is markGone for a member whose going is an event. wasFirst says that it may
// have been lost before the failure that is blamed on another.
func (e *edit) lose(m member, how api.MemberState, wasFirst bool) *member {
	isCause := wasFirst && e.Blame != nil && e.Blame.Member != m.ID && e.ranIn(&m, e.Blame.Generation)
	gone := e.markGone(m, how)
	if isCause {
		e.amend(e.Blame.Event, gone)
	}
	if isCause || !e.State.Closed() {
		e.env.Record(e.ID, e.lossOf(gone))
	}
	return gone
}

// ranIn reports whether a member had a rank in a generation, and has not moved on.
func (j *job) ranIn(m *member, generation uint64) bool {
	return m.Generation == generation && (m.Seat == awaited || m.Placement != nil && j.State.Closed())
}

// silentAtBlame reports whether a silence of forMs had begun when the blame was laid.
func (e *edit) silentAtBlame(forMs int64) bool {
	return e.Blame != nil && e.env.NowMs()-forMs <= e.Blame.AtMs+heartbeatSlackMs
}

// lossOf describes the end of a member's incarnation.
func (j *job) lossOf(m *member) api.Event {
	how := "was replaced"
	switch {
	case m.Reason != "":
		how = "was lost: " + m.Reason
	case m.State == api.TimedOut:
		how = "timed out"
	case m.State == api.Unregistered:
		how = "left"
	}
	noun := "node"
	if len(j.Roles) == 0 {
		noun = "member"
	}
	return api.Event{
		Kind: api.EventLost, Generation: j.generationOf(m), Member: m.ID, Host: m.Host, Rank: m.firstSlot(),
		Message: fmt.Sprintf("the %s %q %s", noun, m.ID, how),
	}
}

// firstSlot returns the rank of a member's first process, as a failure gives ranks.
func (m *member) firstSlot() *uint32 {
	if m.Placement != nil {
		return new(uint32(m.Placement.FirstSlot))
	}
	return m.FormerSlot
}

// replaceFailing gives the seat of a member that keeps failing first to a spare, and
// says so. It runs at the seal, when every member that the blame could move to is back.
func (e *edit) replaceFailing() (note string) {
	if e.Blame == nil || e.Blame.strikesOf(e.Blame.Member, e.Generation-1) < maxStrikes {
		return ""
	}
	failing := e.member(e.ID, e.Blame.Member)
	if failing == nil || failing.Seat != seated || e.role(failing.Role).Spares == 0 {
		return ""
	}
	note = fmt.Sprintf("; %q was the first to fail %d times in a row, and gave its place to %q",
		failing.ID, e.Blame.Strikes, e.first(e.ID, byArrival+failing.Role+sep).ID)
	m := *failing
	e.Incarnations++ // which numbers arrivals too
	m.Seat, m.Wanted, m.Arrival = spare, nil, e.Incarnations
	e.put(m)
	e.seatSpares()
	e.Blame = nil
	return note
}

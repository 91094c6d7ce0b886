package api

import (
	"cmp"
	"time"
)

// Limits on a job's history.
const (
	MaxOutputBytes = 8 << 10
	// MaxEvents is how many of its latest events a job keeps, beside its first failure.
	MaxEvents = 200
	// MaxAddedOutputs is how many times [AddOutput] counts in one generation.
	MaxAddedOutputs = 8
)

// An EventKind says what happened to a job.
type EventKind string

// The kinds of event.
const (
	EventCreated  EventKind = "created"
	EventSealed   EventKind = "sealed"   // its members got their ranks
	EventFailure  EventKind = "failure"  // why a generation ended
	EventLost     EventKind = "lost"     // a member timed out, or left with its work not done
	EventReformed EventKind = "reformed" // a generation began
	EventExcluded EventKind = "excluded" // a member ID or a host was put out, or let back in
	EventFinished EventKind = "finished"
	EventFailed   EventKind = "failed"
	EventCanceled EventKind = "canceled"
)

// An Event is one step of a job's history.
type Event struct {
	Seq        uint64    `json:"seq"             codec:"seq"` // from 1
	At         time.Time `json:"at,omitzero"     codec:"at,omitempty"`
	Kind       EventKind `json:"kind"            codec:"kind"`
	Generation uint64    `json:"generation"      codec:"generation"`
	Message    string    `json:"message"         codec:"message"`
	Member     string    `json:"member,omitzero" codec:"member,omitempty"`
	Host       string    `json:"host,omitzero"   codec:"host,omitempty"`
	Rank       *uint32   `json:"rank,omitzero"   codec:"rank,omitempty"`
	// Output is the end of a failed process's standard error.
	Output string `json:"output,omitzero" codec:"output,omitempty"`
	// MoreLost counts the members that went at about the time of this one, and have no event of their own.
	MoreLost int `json:"more_lost,omitzero" codec:"-"`
}

// AddOutput adds a failure event to a generation that has failed, such as one with
// the stacks of a node that stalled. Repeating it for a member and rank, or more
// than [MaxAddedOutputs] times, does nothing. The reply is [Empty].
type AddOutput struct {
	Job        uint32  `json:"job"             codec:"job" in:"path"`
	Generation uint64  `json:"generation"      codec:"generation"`
	Member     string  `json:"member"          codec:"member"`
	Host       string  `json:"host,omitzero"   codec:"host,omitempty"`
	Rank       *uint32 `json:"rank,omitzero"   codec:"rank,omitempty"`
	Message    string  `json:"message"         codec:"message"`
	Output     string  `json:"output,omitzero" codec:"output,omitempty"`
}

// OpName implements [Op].
func (AddOutput) OpName() string { return "add_output" }

// Validate implements [Op].
func (op AddOutput) Validate() error {
	return cmp.Or(
		checkGiven("generation", op.Generation),
		CheckName("member", op.Member),
		checkFailure(&Failure{Host: op.Host, Message: op.Message}, "", op.Output),
	)
}

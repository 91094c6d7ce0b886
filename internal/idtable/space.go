// Package idtable hands out dense IDs, and remembers the names that have them.
package idtable

import (
	"fmt"

	"github.com/nsd/nsd/api"
)

// A Space is a range of IDs. Its methods work on a counter that holds the next
// ID, which is at most Highest+1 and so never wraps.
type Space struct {
	Noun           string // as in the limit max_NOUN
	First, Highest uint32
}

// Take moves *next past count IDs and returns the first, or changes nothing.
func (s Space) Take(next *uint32, count, limit uint32) (uint32, error) {
	if left := s.Usage(*next).Left(limit); count > left {
		advice := "raise it with `nsd limits set`"
		if limit == s.Highest {
			advice = "it cannot be raised"
		}
		return 0, api.Exhausted.Errorf("%s IDs are used up: %d wanted and %d left under max_%s %d; %s",
			s.Noun, count, left, s.Noun, limit, advice)
	}
	first := *next
	*next += count
	return first, nil
}

// Skip returns next moved forward by n, at most to the end of the space.
func (s Space) Skip(next uint32, n uint64) uint32 {
	return next + uint32(min(n, uint64(s.Usage(next).Left(s.Highest))))
}

// CheckIssued refuses a stored ID that its counter would hand out again.
func (s Space) CheckIssued(id, next uint32) error {
	if id >= next {
		return fmt.Errorf("%s %d is ahead of its counter", s.Noun, id)
	}
	return nil
}

// Usage returns how much of the space a counter has used.
func (s Space) Usage(next uint32) Usage { return Usage{s, next} }

// A Usage is a reading of a counter, to hold against a limit.
type Usage struct {
	space Space
	next  uint32
}

// Left returns how many IDs may still be handed out under limit.
func (u Usage) Left(limit uint32) uint32 {
	if u.next > limit {
		return 0
	}
	return limit - u.next + 1
}

// CheckLimit refuses a limit below an ID that was handed out.
func (u Usage) CheckLimit(limit uint32) error {
	if last := u.next - 1; u.next > u.space.First && limit < last {
		return api.Conflict.Errorf("max_%s cannot go down to %d: %[1]s %[3]d is in use", u.space.Noun, limit, last)
	}
	return nil
}

// SkipToken moves an incarnation, generation, version or attempt forward by n. It
// saturates so far below the top that counting on can never wrap.
func SkipToken(token, n uint64) uint64 {
	const ceiling = 1 << 62
	return token + min(n, ceiling-min(token, ceiling))
}

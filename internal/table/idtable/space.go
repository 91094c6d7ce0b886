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

// The spaces. Each cell has a counter of nodes, and each job one of vpids.
var (
	Tags  = Space{"tag", api.FirstTag, api.HighestTag}
	Types = Space{"type", 0, api.HighestID}
	Cells = Space{"cell", 0, api.HighestID}
	Nodes = Space{"node", 0, api.HighestID}
	Jobs  = Space{"job", 0, api.HighestID}
	Vpids = Space{"vpid", 0, api.HighestID}
)

// Take moves *next past count IDs and returns the first, or changes nothing.
func (s Space) Take(next *uint32, count, limit uint32) (uint32, error) {
	if left := s.Left(*next, limit); count > left {
		advice := "raise it with `nsd limits set`"
		if limit >= s.Highest {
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
	return next + uint32(min(n, uint64(s.Left(next, s.Highest))))
}

// CheckIssued refuses a stored ID that its counter would hand out again.
func (s Space) CheckIssued(id, next uint32) error {
	if id >= next {
		return fmt.Errorf("%s %d is ahead of its counter", s.Noun, id)
	}
	return nil
}

// Left returns how many IDs may still be handed out under limit.
func (s Space) Left(next, limit uint32) uint32 {
	if limit = min(limit, s.Highest); next > limit {
		return 0
	}
	return limit - next + 1
}

// CheckLimit refuses a limit below an ID that was handed out.
func (s Space) CheckLimit(next, limit uint32) error {
	if last := next - 1; next > s.First && limit < last {
		return api.Conflict.Errorf("max_%s cannot go down to %d: %[1]s %[3]d is in use", s.Noun, limit, last)
	}
	return nil
}

// SkipToken moves an incarnation, generation, version or attempt forward by n. It
// saturates so far below the top that counting on can never wrap.
func SkipToken(token, n uint64) uint64 {
	const ceiling = 1 << 62
	return token + min(n, ceiling-min(token, ceiling))
}

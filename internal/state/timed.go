package state

import (
	"iter"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/membership"
)

// A Timed is something that ends when it has been silent for its ttl: a lease or, if
// that is 0, a member.
type Timed struct {
	Member membership.Ref
	Lease  uint64
}

// A Timing is what a leader must know to time something out.
type Timing struct{ TTLMs, SilentMs int64 }

// Timing returns false for what is not live.
func (n *Namespace) Timing(who Timed) (_ Timing, live bool) {
	if who.Lease != 0 {
		lease, err := n.Locks.Lease(who.Lease)
		return Timing{lease.TTLMs, lease.SilentMs}, err == nil
	}
	member, live := n.Members.LiveMember(who.Member)
	return Timing{member.TTLMs, member.SilentMs}, live
}

// AllTimed yields every live member and lease.
func (n *Namespace) AllTimed() iter.Seq2[Timed, Timing] {
	return func(yield func(Timed, Timing) bool) {
		for m := range n.Members.LiveMembers() {
			if !yield(Timed{Member: m.Ref}, Timing{m.TTLMs, m.SilentMs}) {
				return
			}
		}
		for l := range n.Locks.Leases(0) {
			if !yield(Timed{Lease: l.ID}, Timing{l.TTLMs, l.SilentMs}) {
				return
			}
		}
	}
}

// Heard returns the operation that ends its logged silence.
func (who Timed) Heard() api.Op {
	if who.Lease != 0 {
		return RenewLease{who.Lease}
	}
	return Heard(who.Member)
}

// Add puts one finding into the report.
func (s *Silence) Add(who Timed, forMs int64) {
	if who.Lease != 0 {
		s.Leases = append(s.Leases, SilentLease{who.Lease, forMs})
	} else {
		s.Members = append(s.Members, Silent{who.Member, forMs})
	}
}

// Len returns how many findings the report has.
func (s *Silence) Len() int { return len(s.Members) + len(s.Leases) }

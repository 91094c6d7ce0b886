// Package fsm is the replicated state machine: it encodes commands as log entries,
// applies those to the rules, and saves and restores snapshots. It knows nothing of
// Raft or HTTP.
//
// Nothing in apply may vary between nodes: no clock, no map order, no
// randomness and no local setting. What a leader knows arrives in a [Header].
package fsm

import (
	"fmt"
	"io"

	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/feed"
	"github.com/nsd/nsd/internal/table/idtable"
	"github.com/nsd/nsd/internal/table/record"
)

// A Machine is one node's copy of the state. One goroutine applies entries, and any
// may call the methods that only read.
type Machine struct{ handle }

type handle = state.Handle

// New returns a machine with an empty state.
func New() *Machine { return &Machine{state.NewHandle()} }

// Apply applies the entry that the log holds at index and term, and returns an
// outcome for each of its commands. After an error the node must stop, as it
// can no longer have the same state as the others.
func (m *Machine) Apply(index, term uint64, entry []byte) (h Header, outcomes []Outcome, err error) {
	h, commands, err := decodeEntry(entry)
	if err == nil {
		state.Of(m).Update(func(s *state.State) state.Changes {
			t := &tx{
				all: s, feed: &state.Of(m).Feed, index: index,
				full: h.Full, quota: h.QuotaBytes, wallMs: h.WallMs, outdated: h.Term != term,
			}
			if outcomes, err = t.runEntry(h, commands); err == nil {
				s.Index = index
			}
			return t.changes
		})
	}
	if err != nil {
		return h, nil, fmt.Errorf("log entry %d is %w", index, err)
	}
	return h, outcomes, nil
}

// Advance moves [Machine.Index] to a log entry that is not for the state, such as
// a change of servers.
func (m *Machine) Advance(index uint64) {
	state.Of(m).Update(func(s *state.State) state.Changes {
		s.Index = index
		return state.Changes{}
	})
}

// Index returns the index of the last entry applied.
func (m *Machine) Index() uint64 {
	return state.Get(state.Of(m), func(s *state.State) uint64 { return s.Index })
}

// Format returns the cluster's format, as of the last entry applied.
func (m *Machine) Format() int { return state.Get(state.Of(m), (*state.State).Format) }

// Save writes a snapshot, which is also the form of a backup. Entries may be
// applied meanwhile.
func (m *Machine) Save(w io.Writer) error { return state.Of(m).View().Save(w) }

// Restore replaces the state with a snapshot, or leaves it whole if that is bad.
func (m *Machine) Restore(snapshot io.Reader) error {
	s, err := state.Load(snapshot)
	if err == nil {
		state.Of(m).Replace(s)
	}
	return err
}

// Skip moves every counter forward, by types for datatypes and by ids for the
// rest. Old state needs it before it founds a new cluster, so that nothing that
// was handed out since is handed out again. Every member is fenced, every lease ends, and
// the state is raised to this release's format.
func (m *Machine) Skip(ids, types uint64) {
	state.Of(m).Update(func(s *state.State) state.Changes {
		t := &tx{all: s, feed: new(feed.Feed)} // nobody watches a state that has no cluster
		t.raise(record.Format)                 // format 1 cannot remember the skip for later namespaces
		s.SkippedIDs, s.SkippedTypes = idtable.SkipToken(s.SkippedIDs, ids), idtable.SkipToken(s.SkippedTypes, types)
		s.Cells.Skip(ids)
		s.SkipNumbers(ids)
		nextJob := s.Default().NextJob()
		for n := range s.Namespaces("") {
			n.Jobs.SkipTo(nextJob)
			t.within(n, func() { t.skip(ids, types) })
		}
		return t.changes
	})
}

func (t *tx) skip(ids, types uint64) {
	t.Jobs.Skip(ids)
	t.CountJobs()
	t.Tags.Skip(ids)
	t.Types.Skip(types)
	t.Meta.Skip(ids)
	t.skipLeases()
	for job := range t.Jobs.List(0) { // before their workers go, which would spend attempts
		t.Tasks.Skip(job.Job, ids)
	}
	t.Members.Skip(membershipEnv{t}, ids)
}

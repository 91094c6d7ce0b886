package replica

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/peer"
)

const (
	maxTermStarts = 256
	maxStartBytes = 1 << 10
)

// An agreement checks a leader against what this server has committed.
//
// Raft keeps servers equal only while each remembers its writes and votes. After an
// old copy of a data folder was put back, a majority may commit other entries in the
// place of some that were committed before. This finds that out, as a [comparer] does.
type agreement struct {
	replica interface {
		entryAt(index uint64) (raft.Log, bool)
		reportOf(context.Context, server) (report, error)
		halt(error)
	}
	raft    *raft.Raft
	machine *fsm.Machine
	net     *peer.Network
	dir     string
	refuse  func(why error) error // to start on that folder again
	resumed uint64                // the last entry that was applied before Raft knew of a commit
}

// checkEntries halts the server if a leader sends it other entries than those that
// it knows to be committed. Raft would overwrite them, and leave them in the state.
func (a *agreement) checkEntries(ctx context.Context, from raft.RPCHeader, term uint64, entries ...*raft.Log) {
	// In this order, since only a leader of an earlier term may lack a committed entry.
	committed := max(a.raft.AppliedIndex(), a.resumed)
	if len(entries) == 0 || entries[0].Index > committed || term < a.raft.CurrentTerm() {
		return
	}
	leader := serverAt(raft.ServerAddress(from.Addr))
	for _, entry := range entries {
		if entry.Index <= committed && a.contradicts(entry, committed) {
			a.haltContradicted(leader, entry.Index)
		}
	}
	// A term may have had two leaders, so entries that a snapshot has replaced prove nothing.
	if _, kept := a.replica.entryAt(entries[0].Index); !kept {
		if now, err := a.replica.reportOf(ctx, leader); err == nil && now.State == api.Leader && now.Term >= term && now.LastIndex < committed {
			a.haltContradicted(leader, committed)
		}
	}
}

func (a *agreement) haltContradicted(leader server, index uint64) {
	err := fmt.Errorf("the leader %q contradicts entry %d, which this server has committed, so the cluster has lost writes "+
		"and may have given IDs twice, as after an old copy of a data folder was put back; keep the folder %s, "+
		"which has those writes, and follow \"When servers differ\" in docs/operating.md: either start this server on an "+
		"empty folder, or stop the others and run nsd recover on this one", leader.name(), index, a.dir)
	// After a restart, a snapshot could replace the only copy of those writes.
	_ = a.refuse(err) // a failure halts too
	a.replica.halt(err)
}

// checkSnapshot is checkEntries for a leader whose log no longer reaches back. Its
// terms' first entries must do, as far as it remembers them.
func (a *agreement) checkSnapshot(ctx context.Context, req *raft.InstallSnapshotRequest) {
	var starts []*raft.Log
	if a.machine.Index() > 0 {
		ctx, cancel := context.WithTimeout(ctx, reportTimeout)
		defer cancel()
		starts, _ = termsMethod.Call(ctx, a.net, serverAt(raft.ServerAddress(req.Addr)).target(), struct{}{}) // an older release has none
	}
	a.checkEntries(ctx, req.RPCHeader, req.Term, starts...)
	a.checkEntries(ctx, req.RPCHeader, req.Term, &raft.Log{Index: req.LastLogIndex, Term: req.LastLogTerm, Type: raft.LogNoop})
}

var termsMethod = peer.Method[struct{}, []*raft.Log]{Name: "terms"}

// termStarts holds the first entry that this process has applied in each of the latest terms.
type termStarts struct {
	mu      sync.Mutex
	entries []*raft.Log
}

func (s *termStarts) note(entry *raft.Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := len(s.entries)
	if n > 0 && s.entries[n-1].Term == entry.Term {
		return
	}
	start := &raft.Log{Index: entry.Index, Term: entry.Term, Type: raft.LogNoop}
	if len(entry.Data) <= maxStartBytes { // the time in it tells two leaders of one term apart
		start.Type, start.Data = raft.LogCommand, bytes.Clone(entry.Data)
	}
	s.entries = append(s.entries[max(n+1-maxTermStarts, 0):], start)
}

func (s *termStarts) list(context.Context, struct{}) ([]*raft.Log, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.entries), nil
}

func (a *agreement) contradicts(theirs *raft.Log, committed uint64) bool {
	if mine, ok := a.replica.entryAt(theirs.Index); ok {
		// A no-op stands in for a snapshot's last entry, so only commands have data to compare.
		return mine.Term != theirs.Term ||
			mine.Type == raft.LogCommand && theirs.Type == raft.LogCommand && !bytes.Equal(mine.Data, theirs.Data)
	}
	last, ok := a.replica.entryAt(committed)
	return ok && theirs.Term > last.Term // along one log, terms never fall
}

package replica

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/peer"
)

// Raft keeps servers equal only while each remembers its writes and votes. After an
// old copy of a data folder was put back, a majority may commit other entries in the
// place of some that were committed before. Two checks find that out.

const (
	compareGap = 15 * time.Minute
	// recompareGap follows a difference, so that its metric soon ends after a repair.
	recompareGap = time.Minute

	maxTermStarts = 256
	maxStartBytes = 1 << 10
)

// checkAgreement halts the server if a leader sends it other entries than those that
// it knows to be committed. Raft would overwrite them, and leave them in the state.
func (r *Replica) checkAgreement(from raft.RPCHeader, term uint64, entries ...*raft.Log) {
	// In this order, since only a leader of an earlier term may lack a committed entry.
	committed := max(r.raft.AppliedIndex(), r.resumed)
	if len(entries) == 0 || entries[0].Index > committed || term < r.raft.CurrentTerm() {
		return
	}
	leader := serverAt(raft.ServerAddress(from.Addr))
	for _, entry := range entries {
		if entry.Index <= committed && r.contradicts(entry, committed) {
			r.haltContradicted(leader, entry.Index)
		}
	}
	// A term may have had two leaders, so entries that a snapshot has replaced prove nothing.
	if _, kept := r.entryAt(entries[0].Index); !kept {
		if now, err := r.reportOf(r.ctx, leader); err == nil && now.State == api.Leader && now.Term >= term && now.LastIndex < committed {
			r.haltContradicted(leader, committed)
		}
	}
}

func (r *Replica) haltContradicted(leader server, index uint64) {
	err := fmt.Errorf("the leader %q contradicts entry %d, which this server has committed, so the cluster has lost writes "+
		"and may have given IDs twice, as after an old copy of a data folder was put back; keep the folder %s, "+
		"which has those writes, and follow \"When servers differ\" in docs/operating.md: either start this server on an "+
		"empty folder, or stop the others and run nsd recover on this one", leader.name(), index, r.cfg.DataDir)
	// After a restart, a snapshot could replace the only copy of those writes.
	_ = r.store.Refuse(err) // a failure halts too
	r.halt(err)
}

// checkSnapshot is checkAgreement for a leader whose log no longer reaches back. Its
// terms' first entries must do, as far as it remembers them.
func (r *Replica) checkSnapshot(req *raft.InstallSnapshotRequest) {
	var starts []*raft.Log
	if r.machine.Index() > 0 {
		ctx, cancel := context.WithTimeout(r.ctx, reportTimeout)
		defer cancel()
		starts, _ = termsMethod.Call(ctx, r.net, serverAt(raft.ServerAddress(req.Addr)).target(), struct{}{}) // an older release has none
	}
	r.checkAgreement(req.RPCHeader, req.Term, starts...)
	r.checkAgreement(req.RPCHeader, req.Term, &raft.Log{Index: req.LastLogIndex, Term: req.LastLogTerm, Type: raft.LogNoop})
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

func (r *Replica) contradicts(theirs *raft.Log, committed uint64) bool {
	if mine, ok := r.entryAt(theirs.Index); ok {
		// A no-op stands in for a snapshot's last entry, so only commands have data to compare.
		return mine.Term != theirs.Term ||
			mine.Type == raft.LogCommand && theirs.Type == raft.LogCommand && !bytes.Equal(mine.Data, theirs.Data)
	}
	last, ok := r.entryAt(committed)
	return ok && theirs.Term > last.Term // along one log, terms never fall
}

// keepComparing compares the servers' hashes: at once if this server has come back
// with a folder, and from time to time while it leads or they differ.
func (r *Replica) keepComparing(cameBack bool) {
	for due := cameBack; due; {
		due = !r.compareHashes() && pause(r.ctx, time.Second)
	}
	for last := time.Now(); pause(r.ctx, recompareGap); {
		due := r.view.Load().lead != nil && time.Since(last) >= compareGap
		if (due || r.differs.Load()) && r.compareHashes() {
			last = time.Now()
		}
	}
}

// compareHashes reports whether the cluster could be asked. A server that gives no
// hash is left out: it will compare when it comes back.
func (r *Replica) compareHashes() bool {
	if len(r.servers()) == 1 {
		r.differs.Store(false)
		return true
	}
	if r.Ready() != nil {
		return false
	}
	v, err := r.Verify(r.ctx)
	if err != nil {
		return false
	}
	hashes := slices.DeleteFunc(v.Servers, func(s api.ServerHash) bool { return s.Error != "" })
	differs := slices.ContainsFunc(hashes, func(s api.ServerHash) bool { return s.Hash != hashes[0].Hash })
	if differs && !r.differs.Load() {
		r.log.Error(`the servers' states differ; run nsd cluster verify, and follow "When servers differ" in docs/operating.md`, "index", v.Index)
	}
	if differs || len(hashes) > 1 {
		r.differs.Store(differs)
	}
	return true
}

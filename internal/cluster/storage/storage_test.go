package storage

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/fsm"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T, dir string, opts Options) *Store {
	t.Helper()
	s, err := Open(dir, opts)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	_, err = s.Identity("a")
	must(t, err)
	return s
}

// counted returns a store, and a function that returns how many writes it has
// made since the last call.
func counted(t *testing.T) (*Store, func() int64) {
	var writes atomic.Int64
	s := openStore(t, t.TempDir(), Options{BeforeWrite: func(string) error { writes.Add(1); return nil }})
	return s, func() int64 { return writes.Swap(0) }
}

func ticks(from, to, term uint64) (entries []*raft.Log) {
	for i := from; i <= to; i++ {
		entries = append(entries, &raft.Log{Index: i, Term: term, Data: fsm.Header{Term: term}.Entry(nil)})
	}
	return entries
}

func beginSnapshot(t *testing.T, s *Store, index, term uint64) raft.SnapshotSink {
	t.Helper()
	addr, trans := raft.NewInmemTransport("a")
	config := raft.Configuration{Servers: []raft.Server{{ID: "a", Address: addr}}}
	sink, err := s.Snapshots.Create(raft.SnapshotVersionMax, index, term, config, 1, trans)
	must(t, err)
	must(t, fsm.New().Save(sink))
	return sink
}

func wantLog(t *testing.T, s *Store, from, to uint64) {
	t.Helper()
	first, err := s.Log.FirstIndex()
	last, lastErr := s.Log.LastIndex()
	if must(t, err, lastErr); first != from || last != to {
		t.Fatalf("the log holds %d to %d, not %d to %d", first, last, from, to)
	}
}

func TestAVoteIsOneWrite(t *testing.T) {
	s, writes := counted(t)
	writes()
	must(t, s.Stable.SetUint64([]byte(voteTermKey), 3), s.Stable.Set([]byte(voteCandidateKey), []byte("b")))
	if n := writes(); n != 1 {
		t.Errorf("it took %d", n)
	}
	must(t, s.Stable.SetUint64([]byte(voteTermKey), 4), s.Close()) // a crash halfway through the next

	s = openStore(t, s.dir, Options{})
	term, err := s.Stable.GetUint64([]byte(voteTermKey))
	candidate, candidateErr := s.Stable.Get([]byte(voteCandidateKey))
	if must(t, err, candidateErr); term != 3 || string(candidate) != "b" {
		t.Errorf("the vote is for %q in term %d", candidate, term)
	}
}

func TestAPrefixIsDeletedInChunksAndASuffixAtOnce(t *testing.T) {
	s, writes := counted(t)
	must(t, s.Log.StoreLogs(ticks(1, 6*deleteChunk, 1)))
	writes()
	if must(t, s.Log.DeleteRange(1, 2*deleteChunk+1)); writes() != 3 {
		t.Error("the prefix did not go in three chunks")
	}
	if must(t, s.Log.DeleteRange(3*deleteChunk, 6*deleteChunk)); writes() != 1 {
		t.Error("the suffix did not go at once")
	}
	wantLog(t, s, 2*deleteChunk+2, 3*deleteChunk-1)
}

func TestTheLogIsAlignedWithASnapshotFromElsewhere(t *testing.T) {
	for name, tc := range map[string]struct{ index, term, first, last uint64 }{
		"that agrees":        {5, 1, 1, 10},
		"that overrules":     {5, 2, 5, 10},
		"from past the last": {20, 2, 20, 20},
	} {
		t.Run(name, func(t *testing.T) {
			s := openStore(t, t.TempDir(), Options{})
			must(t, s.Log.StoreLogs(ticks(1, 10, 1)), beginSnapshot(t, s, tc.index, tc.term).Close(), s.Close())
			s = openStore(t, s.dir, Options{}) // as after a crash in mid-install
			wantLog(t, s, tc.first, tc.last)
			var entry raft.Log
			if must(t, s.Log.GetLog(tc.index, &entry)); entry.Term != tc.term {
				t.Errorf("entry %d has the term %d", tc.index, entry.Term)
			}
		})
	}
}

func TestWhatACrashCutShortIsUndone(t *testing.T) {
	s := openStore(t, t.TempDir(), Options{})
	beginSnapshot(t, s, 5, 1)
	must(t, s.Stable.SetUint64([]byte(termKey), 1), s.Close()) // half of a bootstrap

	s = openStore(t, s.dir, Options{})
	left, err := os.ReadDir(s.path(snapshotDir))
	used, usedErr := raft.HasExistingState(s.Log, s.Stable, s.Snapshots)
	if must(t, err, usedErr); len(left) > 0 || used {
		t.Errorf("snapshots: %v; Raft finds state: %v", left, used)
	}
}

func TestAFolderHasOneUserAndOneName(t *testing.T) {
	t.Parallel()
	s := openStore(t, t.TempDir(), Options{})
	_, openErr := Open(s.dir, Options{})
	readErr := Read(s.dir, 0, replayer{Machine: fsm.New()})
	_, nameErr := s.Identity("b")
	for want, err := range map[string]error{"in use": openErr, "stop that one": readErr, "--id a": nameErr} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFailedOrHungWriteIsReported(t *testing.T) {
	t.Parallel()
	for want, fault := range map[string]func(reported <-chan struct{}) error{
		"cannot append to the log: input/output error": func(<-chan struct{}) error { return syscall.EIO },
		"the disk has not answered":                    func(reported <-chan struct{}) error { <-reported; return nil },
	} {
		dir, reported := filepath.Join(t.TempDir(), "new"), make(chan struct{})
		must(t, openStore(t, dir, Options{}).Close())
		var failure error
		s := openStore(t, dir, Options{
			HangLimit:   100 * time.Millisecond,
			BeforeWrite: func(string) error { return fault(reported) },
			OnFailure:   func(err error) { failure = err; close(reported) },
		})
		_ = s.Log.StoreLogs(ticks(1, 1, 1))
		if <-reported; !strings.Contains(failure.Error(), want) {
			t.Errorf("got %v, want %q", failure, want)
		}
	}
}

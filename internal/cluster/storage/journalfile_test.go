package storage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/table/record"
)

// withJournal returns a closed store with entries 1 to 3 in bbolt, and 4 to 6 only in its journal.
func withJournal(t *testing.T) *Store {
	t.Helper()
	s := openStore(t, t.TempDir(), Options{})
	must(t, s.RaiseFormat(journalFormat-1), s.Log.StoreLogs(ticks(1, 3, 1)))
	if s.has(journalName) {
		t.Fatal("a folder that the last release opens has a journal")
	}
	must(t, s.RaiseFormat(journalFormat), s.Log.StoreLogs(ticks(4, 5, 1)), s.Log.StoreLogs(ticks(6, 6, 1)))
	if last, err := s.db.LastIndex(); last != 3 {
		t.Fatalf("bbolt ends at %d: %v", last, err)
	}
	must(t, s.Close())
	return s
}

func TestAllThatOpensAFolderSeesItsJournal(t *testing.T) {
	t.Parallel()
	t.Run("a server", func(t *testing.T) { wantLog(t, openStore(t, withJournal(t).dir, Options{}), 1, 6) })
	t.Run("a reader", func(t *testing.T) {
		s, machine := withJournal(t), fsm.New()
		if must(t, Read(s.dir, 0, replayer{Machine: machine})); machine.Index() != 6 {
			t.Errorf("it came to %d", machine.Index())
		}
	})
	t.Run("a recovery", func(t *testing.T) {
		s, machine := withJournal(t), fsm.New()
		must(t, Recover(s.dir, 0, replayer{Machine: machine}, func() error { return nil }))
		kept, err := filepath.Glob(s.path("before-recover-*", journalName))
		if must(t, err); machine.Index() != 6 || len(kept) != 1 {
			t.Errorf("it came to %d, and kept %v", machine.Index(), kept)
		}
		wantLog(t, openStore(t, s.dir, Options{}), 0, 0)
	})
}

func TestAJournalThatACrashLeftUnmadeIsMade(t *testing.T) {
	t.Parallel()
	for _, left := range []string{journalName + ".tmp", journalName} {
		s := openStore(t, t.TempDir(), Options{})
		must(t, s.Log.StoreLogs(ticks(1, 3, 1)), s.Close(), os.WriteFile(s.path(left), emptyJournal(journalSectors), 0o600),
			os.WriteFile(s.path(formatFile), fmt.Appendf(nil, formatLine, journalFormat), 0o600))
		s = openStore(t, s.dir, Options{})
		if must(t, s.Log.StoreLogs(ticks(4, 4, 1))); len(s.journal.entries()) != 1 {
			t.Errorf("after %s was left, the journal is not used", left)
		}
		must(t, s.Close())
		wantLog(t, openStore(t, s.dir, Options{}), 1, 4)
	}
}

func TestADamagedJournalStopsAServerAndCanBeLeftOut(t *testing.T) {
	t.Parallel()
	const block = blockSectors * sectorBytes
	for name, tc := range map[string]struct {
		damage func(contents []byte) []byte // nil removes the file
		before uint64
	}{
		"missing":          {func([]byte) []byte { return nil }, 4},
		"empty":            {func(b []byte) []byte { return b[:0] }, 4},
		"cut off":          {func(b []byte) []byte { return b[:block] }, 6},
		"too long":         {func(b []byte) []byte { return append(b, b...) }, 7},
		"a bit at its end": {func(b []byte) []byte { b[block+30] ^= 1; return b }, 6},
		"a lost write":     {func(b []byte) []byte { copy(b, emptyJournal(blockSectors)); return b }, 4},
		"of a later time":  {func(b []byte) []byte { copy(b, encodeAppend(2, 0, []byte{1})); return b }, 4},
	} {
		t.Run(name, func(t *testing.T) {
			s := withJournal(t)
			contents, err := os.ReadFile(s.path(journalName))
			must(t, err, os.Remove(s.path(journalName)))
			if contents = tc.damage(contents); contents != nil {
				must(t, os.WriteFile(s.path(journalName), contents, 0o600))
			}
			for range 2 {
				if _, err := Open(s.dir, Options{}); !errors.Is(err, record.ErrDamaged) || !strings.Contains(err.Error(), "the file journal") {
					t.Fatalf("a server got %v", err)
				}
			}
			machine := replayer{Machine: fsm.New()}
			if err := Read(s.dir, 0, machine); err == nil || !strings.Contains(err.Error(), fmt.Sprint("--before ", tc.before)) {
				t.Errorf("a reader got %v", err)
			}
			if must(t, Read(s.dir, tc.before, machine)); machine.Index() != tc.before-1 {
				t.Errorf("a reader came to %d", machine.Index())
			}
		})
	}
}

func TestEntriesAreReadWhileTheyMoveAndTheLogIsTrimmed(t *testing.T) {
	t.Parallel()
	s := openStore(t, withJournal(t).dir, Options{})
	const end, kept = 60, 20
	data := bytes.Repeat([]byte("x"), 100<<10) // ten to a lap
	var readers sync.WaitGroup
	defer readers.Wait()
	for i := uint64(7); i <= end; i++ {
		must(t, s.Log.StoreLog(&raft.Log{Index: i, Term: 1, Data: data}))
		readers.Go(func() {
			for range 20 {
				var entry raft.Log
				if err := s.journal.GetLog(i, &entry); i > end-kept && (err != nil || !bytes.Equal(entry.Data, data)) {
					t.Errorf("entry %d: %v", i, err)
				}
			}
			if i%10 == 0 && i > kept {
				if err := s.Log.DeleteRange(1, i-kept); err != nil {
					t.Error(err)
				}
			}
		})
	}
	readers.Wait()
	must(t, s.Close())
	wantLog(t, openStore(t, s.dir, Options{}), end-kept+1, end)
}

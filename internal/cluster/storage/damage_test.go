package storage

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"

	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/table/record"
	"github.com/nsd/nsd/internal/testkit/proptest"
)

func TestMain(m *testing.M) { proptest.Main(m) }

// contents returns all that a node would rely on in a folder.
func contents(dir string) (string, error) {
	s, err := Open(dir, Options{})
	if err != nil {
		return "", err
	}
	defer s.Close()
	id, idErr := s.Identity("a")
	term, termErr := get[uint64](s.Stable, termKey)
	ballot, voteErr := get[vote](s.Stable, voteKey)
	replayErr := s.replay(0, replayer{Machine: fsm.New()})
	last, lastErr := s.Log.LastIndex()
	text := fmt.Sprint(id, term, ballot, last)
	if meta, _ := s.latestSnapshot(); meta != nil {
		text += fmt.Sprint(meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, meta.Size)
	}
	err = errors.Join(idErr, termErr, voteErr, replayErr, lastErr)
	for i := uint64(firstKept); err == nil && i <= last; i++ {
		var entry raft.Log
		err = s.Log.GetLog(i, &entry)
		text += fmt.Sprint(entry.Index, entry.Term, entry.Type, string(entry.Data))
	}
	return text, err
}

const firstKept = 21

func TestAFlippedBitIsHarmlessOrRefused(t *testing.T) {
	t.Parallel()
	s, err := Open(t.TempDir(), Options{})
	must(t, err)
	must(t, s.SaveIdentity(Identity{Name: "a", Instance: "the same in every run"}))
	sink := beginSnapshot(t, s, firstKept-1, 2)
	must(t, s.Log.StoreLogs(ticks(1, 100, 2)), sink.Close(), s.Log.DeleteRange(1, 10), s.Stable.put(termKey, 2),
		s.Stable.put(voteKey, vote{2, []byte("b")}), s.Log.StoreLogs(ticks(101, 101, 2)), s.Close())
	want, err := contents(s.dir)
	must(t, err)

	random := rand.New(rand.NewPCG(1, 2))
	for name, flips := range map[string]int{dbFile: 300, filepath.Join(snapshotDir, sink.ID(), "meta.json"): 60} {
		whole, err := os.ReadFile(s.path(name))
		must(t, err)
		db, err := os.ReadFile(s.path(dbFile))
		must(t, err)
		db, whole = trimmed(db), trimmed(whole)
		refused := 0
		for range flips {
			damaged, at := bytes.Clone(whole), 0
			for whole[at] == 0 || at == 0 { // most of the zeros are unused space
				at = random.IntN(len(whole))
			}
			at = min(at+random.IntN(2), len(whole)-1)
			damaged[at] ^= 1 << random.IntN(8)
			must(t, os.WriteFile(s.path(dbFile), db, 0o600), os.WriteFile(s.path(name), damaged, 0o600))
			switch got, err := contents(s.dir); {
			case errors.Is(err, record.ErrDamaged) && strings.Contains(err.Error(), "restore a backup"):
				refused++
			case err != nil || got != want:
				t.Errorf("%s with byte %d as %#x, not %#x: other contents, or %v", name, at, damaged[at], whole[at], err)
			}
		}
		must(t, os.WriteFile(s.path(dbFile), db, 0o600), os.WriteFile(s.path(name), whole, 0o600))
		if t.Logf("%s: %d of %d refused", name, refused, flips); refused < flips/5 {
			t.Errorf("the flips in %s missed what matters", name)
		}
	}
}

func TestASmallFileThatHasGrownIsNotRead(t *testing.T) {
	t.Parallel()
	s, err := Open(t.TempDir(), Options{})
	must(t, err)
	must(t, s.SaveIdentity(Identity{Name: "a"}))
	sink := beginSnapshot(t, s, 1, 1)
	must(t, sink.Close(), s.RaiseFormat(2), s.Close())
	for _, path := range []string{s.path(formatFile), s.path(snapshotDir, sink.ID(), metaFile), s.path(snapshotDir, sink.ID(), metaCopyFile)} {
		info, err := os.Stat(path)
		must(t, err)
		must(t, os.Truncate(path, 64<<20))
		if _, err := contents(s.dir); err == nil || !strings.Contains(err.Error(), path+" is larger than") {
			t.Errorf("%s: got %v", path, err)
		}
		must(t, os.Truncate(path, info.Size()))
	}
}

// trimmed drops most of the zeros by which bbolt grows its file ahead of need.
func trimmed(file []byte) []byte {
	return file[:min(len(file), len(bytes.TrimRight(file, "\x00"))+4*os.Getpagesize())]
}

// A false alarm would be as bad as a missed one.
func TestNoHistoryOfWritesLooksLikeDamage(t *testing.T) {
	t.Parallel()
	s := openStore(t, t.TempDir(), Options{})
	first, next := uint64(1), uint64(1)
	rapid.Check(t, func(rt *rapid.T) {
		entries := ticks(next, next+rapid.Uint64Range(0, 1500).Draw(rt, "more"), 1)
		entries[0].Data = make([]byte, rapid.IntRange(0, 20000).Draw(rt, "bytes"))
		next += uint64(len(entries))
		must(t, s.Log.StoreLogs(entries))
		if n := rapid.Uint64Range(1, next-first).Draw(rt, "fewer"); rapid.Bool().Draw(rt, "prefix") {
			must(t, s.Log.DeleteRange(first, first+n-1))
			first += n
		} else {
			must(t, s.Log.DeleteRange(next-n, next-1))
			next -= n
		}
		must(t, s.Close())
		s = openStore(t, s.dir, Options{})
	})
}

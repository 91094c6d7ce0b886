package restore

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

func backupOf(t *testing.T, s *state.State) []byte {
	var backup bytes.Buffer
	if err := s.Save(&backup); err != nil {
		t.Fatal(err)
	}
	return backup.Bytes()
}

func newBackup(t *testing.T, origin string) []byte {
	s := state.New()
	s.Raised, s.Origin = 3, origin
	return backupOf(t, s)
}

func TestEachRestoreSkipsPastTheEarlierOnesOfItsCluster(t *testing.T) {
	plan := Plan{IDs: 1000, Types: 10, Records: []string{filepath.Join(t.TempDir(), "restored")}}
	restores := func(backup []byte, nth uint32) *state.State {
		t.Helper()
		s, err := Backup(bytes.NewReader(backup), t.TempDir(), plan)
		if err != nil {
			t.Fatal(err)
		}
		later, err := s.Clone().CreateNamespace("later")
		if err != nil {
			t.Fatal(err)
		}
		for _, n := range []*state.Namespace{s.Default(), later} {
			tag, typ, version := n.Tags.Next(), n.Types.Next(), n.Meta.NextVersion()
			if tag != api.FirstTag+1000*nth || typ != 10*nth || n.NextJob() != 1000*nth || version>>40 != uint64(nth) {
				t.Errorf("after %d restores, %s is at tag %d, type %d, job %d and version %d", nth, n.Name, tag, typ, n.NextJob(), version)
			}
		}
		return s
	}
	first := newBackup(t, "a")
	restores(first, 1)
	second := backupOf(t, restores(first, 2))
	restores(second, 3) // which has two skips in it
	restores(first, 4)
	restores(newBackup(t, "b"), 1)
	restores(newBackup(t, ""), 5) // which may be an older one of a
	restores(first, 6)
}

func TestARecordThatIsNotWrittenStillCounts(t *testing.T) {
	old, moved, backup := filepath.Join(t.TempDir(), "old"), filepath.Join(t.TempDir(), "moved"), newBackup(t, "a")
	for i, records := range [][]string{{old}, {moved, old}, {moved}} {
		s, err := Backup(bytes.NewReader(backup), t.TempDir(), Plan{IDs: 1, Records: records})
		if err != nil || s.SkippedIDs != uint64(i+1) {
			t.Fatalf("restore %d: %v", i, err)
		}
	}
}

func TestARestoreThatCannotBeRecordedWritesNothing(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"cut": `{"a":{"ids":1`, "null": "null", "negative": `{"a":{"ids":-1}}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{
		"cut": "not a record", "null": "not a record", "negative": "not a record", "missing/file": "--restored", ".": "directory",
	} {
		dataDir := filepath.Join(dir, "data")
		_, err := Backup(bytes.NewReader(newBackup(t, "a")), dataDir, Plan{Records: []string{filepath.Join(dir, name)}})
		if _, statErr := os.Stat(dataDir); err == nil || !strings.Contains(err.Error(), want) || statErr == nil {
			t.Errorf("%s: got %v, and for the folder %v", name, err, statErr)
		}
	}
}

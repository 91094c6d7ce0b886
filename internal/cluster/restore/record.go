package restore

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/lines"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/table/idtable"
)

// A record has the sum of the skips that each cluster has had, by the ID of the first
// cluster in its line of restores. A backup cannot know of those that came after it.
type record map[string]skips

// anyCluster stands for state that names none, which may be any cluster's.
const anyCluster = "unknown"

const maxRecordMiB = 1

type skips struct {
	IDs      uint64 `json:"ids"`
	Types    uint64 `json:"types"`
	Restores uint64 `json:"restores"`
}

func skipsIn(s *state.State) skips { return skips{s.SkippedIDs, s.SkippedTypes, s.Restores} }

func (s skips) atLeast(other skips) skips {
	return skips{max(s.IDs, other.IDs), max(s.Types, other.Types), max(s.Restores, other.Restores)}
}

func (s skips) plus(p Plan) skips {
	return skips{idtable.SkipToken(s.IDs, p.IDs), idtable.SkipToken(s.Types, p.Types), s.Restores + 1}
}

func (r record) of(origin string) (sum skips) {
	for cluster, s := range r {
		if cluster == origin || cluster == anyCluster || origin == "" {
			sum = sum.atLeast(s)
		}
	}
	return sum
}

// RecordBeside returns the record that all backups in a file's folder share, or ""
// for a pipe or the like, which is in no folder.
func RecordBeside(backup string) string {
	path, err := filepath.EvalSymlinks(backup)
	if info, statErr := os.Stat(path); err != nil || statErr != nil || !info.Mode().IsRegular() {
		return ""
	}
	return filepath.Join(filepath.Dir(path), "nsd-restored.json")
}

// NoteBeside adds the skips in a backup's state to the record beside it. A restore of an
// older backup then skips past them too, though they were recorded elsewhere, or nowhere.
func NoteBeside(backup string, s *state.State) error {
	if s.Restores == 0 {
		return nil
	}
	path := RecordBeside(backup)
	r, err := readRecord(path)
	if err != nil {
		return err
	}
	known := r.of(s.Origin)
	if sum := known.atLeast(skipsIn(s)); sum != known {
		return addToRecord(path, s.Origin, sum)
	}
	return nil
}

func readRecord(path string) (record, error) {
	r := record{}
	data, err := lines.ReadFile(path, maxRecordMiB)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &r); err != nil || r == nil {
		return nil, fmt.Errorf("%s is not a record of restores; put back a whole copy, or give another file to --restored", path)
	}
	return r, nil
}

func addToRecord(path, origin string, sum skips) error {
	r, err := readRecord(path)
	if err != nil {
		return err
	}
	r[cmp.Or(origin, anyCluster)] = sum
	if target, err := filepath.EvalSymlinks(path); err == nil { // or the rename would replace the link
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; give a file's name to --restored", path)
	}
	if err := storage.WriteFile(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(r) }); err != nil {
		return fmt.Errorf("cannot note the skip, so a later restore could give IDs twice: %w; "+
			"give --restored a file that can be written, and keep it with the backups", err)
	}
	return nil
}

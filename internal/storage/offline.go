package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/fsm"
	"github.com/nsd/nsd/internal/record"
)

// ReadState returns the state in a stopped node's folder, and changes nothing.
// Entries past its bookmark may have been acknowledged, so all are applied: the
// state may lack what only the others have, and hold a last entry that they lack.
func ReadState(dir string) (*fsm.State, error) {
	if state, err := readSeed(dir); state != nil || err != nil {
		return state, err
	}
	s, err := openStopped(dir)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.replay()
}

func openStopped(dir string) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, formatFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a node's data folder; give the folder that holds %s", dir, dbFile)
	}
	return open(dir, true)
}

func (s *Store) replay() (*fsm.State, error) {
	machine := fsm.New()
	next, err := s.restoreInto(machine)
	if err != nil {
		return nil, s.disk.explain("read the snapshot", err)
	}
	last, err := s.Log.LastIndex()
	for ; err == nil && next <= last; next++ {
		var entry raft.Log
		switch err = s.Log.GetLog(next, &entry); {
		case errors.Is(err, raft.ErrLogNotFound):
			err = fmt.Errorf("it is %w: entry %d is missing", record.ErrDamaged, next)
		case err == nil && entry.Type == raft.LogCommand:
			_, _, err = machine.Apply(entry.Index, entry.Term, entry.Data)
		}
	}
	if err != nil {
		return nil, s.disk.explain("read the log", err)
	}
	return machine.View(), nil
}

// restoreInto loads the snapshot, if any, and returns the index that follows it.
func (s *Store) restoreInto(machine *fsm.Machine) (uint64, error) {
	latest, err := s.latestSnapshot()
	if err != nil || latest == nil {
		return 1, err
	}
	_, data, err := s.Snapshots.Open(latest.ID)
	if err != nil {
		return 0, err
	}
	defer data.Close()
	err = machine.Restore(data)
	return max(latest.Index, machine.Index()) + 1, err
}

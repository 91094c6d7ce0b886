package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/table/record"
)

// A Machine is the state that a folder holds.
type Machine interface {
	Restore(snapshot io.Reader) error
	Save(snapshot io.Writer) error
	Index() uint64
}

// A Replayer is a machine that takes log entries too.
type Replayer interface {
	Machine
	Replay(index, term uint64, entry []byte) error
}

// Read gives an empty machine the state in a stopped server's folder, and changes
// nothing. Entries past its saved commit index may have been acknowledged, so all
// are applied, up to the index before unless that is 0. The state may lack what only
// the others have, and hold a last entry that they lack.
func Read(dir string, before uint64, machine Replayer) error {
	if seed, err := openSeed(dir, machine); err == nil {
		seed.Close()
		return checkBefore(before, seed.Index+1, seed.Index)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s, err := openStopped(dir)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.replay(before, machine)
}

func openStopped(dir string) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, formatFile)); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(dir, seedFile)); err == nil {
			return nil, fmt.Errorf("%s has already been restored or recovered; start its server", dir)
		}
		return nil, fmt.Errorf("%s is not a server's data folder; give the folder that holds %s", dir, dbFile)
	}
	return open(dir, true)
}

func (s *Store) replay(before uint64, machine Replayer) (err error) {
	next, err := s.restoreInto(machine)
	if err != nil {
		return s.disk.explain("read the snapshot", err)
	}
	last, err := s.Log.LastIndex()
	if err != nil {
		return err
	}
	if s.cutShort != nil {
		if last = max(last+1, next); before == 0 {
			return s.disk.explain("read the log", fmt.Errorf("%w (--before %d leaves out all that it may have lost)", s.cutShort, last))
		}
	}
	if err := checkBefore(before, next, last); err != nil {
		return err
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("log entry %[1]d met a bug in nsd: %[2]v; keep the data folder and report this; "+
				"--before %[1]d leaves out entries %[1]d to %[3]d, and all that they wrote", next, p, last)
		}
	}()
	for ; err == nil && next <= last && next != before; next++ {
		var entry raft.Log
		switch err = s.Log.GetLog(next, &entry); {
		case errors.Is(err, raft.ErrLogNotFound):
			err = fmt.Errorf("it is %w: entry %d is missing", record.ErrDamaged, next)
		case err == nil && entry.Type == raft.LogCommand:
			err = machine.Replay(entry.Index, entry.Term, entry.Data)
		}
	}
	if err != nil {
		return s.disk.explain("read the log", err)
	}
	return nil
}

// checkBefore refuses an index that is not one of the entries to replay.
func checkBefore(before, first, last uint64) error {
	switch {
	case before == 0 || first <= before && before <= last:
		return nil
	case first > last:
		return fmt.Errorf("--before is %d, but the data folder has no log entries after its snapshot", before)
	}
	return fmt.Errorf("--before is %d, but only log entries %d to %d can be left out", before, first, last)
}

// restoreInto loads the snapshot, if any, and returns the index that follows it.
func (s *Store) restoreInto(machine Machine) (uint64, error) {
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

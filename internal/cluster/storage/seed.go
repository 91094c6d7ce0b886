package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
	"github.com/nsd/nsd/internal/table/record"
)

// Restore puts state into an empty folder. The next node to start there founds a
// new cluster from it.
func Restore(dir string, machine Machine) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 1 || len(entries) == 1 && entries[0].Name() != "lost+found" {
		return fmt.Errorf("the folder %s is not empty; restore into a new one", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, seedFile), machine.Save)
}

// Recover turns a stopped node's folder into one that [Restore] could have made,
// from the machine after a [Read] and adjust. The old files move into a folder within it.
func Recover(dir string, before uint64, machine Replayer, adjust func()) error {
	s, err := openStopped(dir)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.replay(before, machine); err != nil {
		return err
	}
	if machine.Index() == 0 {
		return fmt.Errorf("the data folder %s holds no state; recover from another node's", dir)
	}
	adjust()
	const staged = seedFile + ".new"
	if err := writeFile(s.path(staged), machine.Save); err != nil {
		return err
	}
	old, err := os.MkdirTemp(dir, "before-recover-")
	if err != nil {
		return err
	}
	// In this order, no crash leaves a folder that starts as a new, empty node.
	for _, move := range [][2]string{
		{s.path(dbFile), filepath.Join(old, dbFile)},
		{s.path(snapshotDir), filepath.Join(old, snapshotDir)},
		{s.path(staged), s.path(seedFile)},
		{s.path(formatFile), filepath.Join(old, formatFile)},
	} {
		if err := errors.Join(os.Rename(move[0], move[1]), syncPath(dir)); err != nil {
			return err
		}
	}
	return nil
}

// readSeed restores a machine from the folder's seed, if it has one.
func readSeed(dir string, machine Machine) (found bool, err error) {
	f, err := os.Open(filepath.Join(dir, seedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	if err := machine.Restore(f); err != nil {
		return false, fmt.Errorf("%s is %w; restore the backup again, into a new folder", f.Name(), err)
	}
	return true, nil
}

// Seeded reports whether the folder holds state that waits for [Store.Bootstrap].
func (s *Store) Seeded() bool { return s.has(seedFile) }

// Bootstrap makes the seed the snapshot of a new cluster with one server, and
// returns the node's new identity. After a crash it can be called again.
func (s *Store) Bootstrap(id Identity, self raft.Server, trans raft.Transport, scratch Machine) (Identity, error) {
	if id.Cluster == "" {
		if _, err := readSeed(s.dir, scratch); err != nil {
			return id, err
		}
		if err := s.saveAsSnapshot(scratch, self, trans); err != nil {
			return id, s.disk.explain("found a cluster from its seed", err)
		}
		id.Cluster, id.Admitted, id.Format = RandomID(), true, record.Format
		if err := s.SaveIdentity(id); err != nil {
			return id, err
		}
	}
	return id, errors.Join(os.Remove(s.path(seedFile)), syncPath(s.dir))
}

func (s *Store) saveAsSnapshot(machine Machine, self raft.Server, trans raft.Transport) error {
	const term = 1
	// From 2 on, a server that joins cannot be sent the log in the snapshot's place.
	index := max(machine.Index(), 2)
	config := raft.Configuration{Servers: []raft.Server{self}}
	sink, err := s.Snapshots.Create(raft.SnapshotVersionMax, index, term, config, index, trans)
	if err != nil {
		return err
	}
	if err := machine.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	if err := sink.Close(); err != nil {
		return err
	}
	if err := s.AlignLog(); err != nil {
		return err
	}
	return s.Stable.put(termKey, uint64(term))
}

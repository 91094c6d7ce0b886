package storage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// Restore puts a machine's state into an empty folder, after adjust. The next server
// to start there founds a new cluster from it.
func Restore(dir string, machine Machine, adjust func() error) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 1 || len(entries) == 1 && entries[0].Name() != "lost+found" {
		return fmt.Errorf("the folder %s is not empty; restore into a new one", dir)
	}
	if err := adjust(); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return writeSeed(filepath.Join(dir, seedFile), machine)
}

// writeSeed gives the file to the folder's owner, since an operator may be root
// where the server is not.
func writeSeed(path string, machine Machine) error {
	folder, err := os.Stat(filepath.Dir(path))
	if err == nil {
		err = WriteFile(path, machine.Save)
	}
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := folder.Sys().(*syscall.Stat_t)
	return os.Lchown(path, int(owner.Uid), int(owner.Gid))
}

// Recover turns a stopped node's folder into one that [Restore] could have made,
// from the machine after a [Read] and adjust. The old files move into a folder within it.
func Recover(dir string, before uint64, machine Replayer, adjust func() error) error {
	s, err := openStopped(dir)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := s.replay(before, machine); err != nil {
		return err
	}
	if machine.Index() == 0 {
		return fmt.Errorf("the data folder %s holds no state; recover from another server's", dir)
	}
	if err := adjust(); err != nil {
		return err
	}
	const staged = seedFile + ".new"
	if err := writeSeed(s.path(staged), machine); err != nil {
		return err
	}
	old, err := os.MkdirTemp(dir, "before-recover-")
	if err != nil {
		return err
	}
	// In this order, no crash leaves a folder that starts as a new, empty node.
	for _, move := range [][2]string{
		{s.path(dbFile), filepath.Join(old, dbFile)},
		{s.path(journalName), filepath.Join(old, journalName)},
		{s.path(snapshotDir), filepath.Join(old, snapshotDir)},
		{s.path(staged), s.path(seedFile)},
		{s.path(formatFile), filepath.Join(old, formatFile)},
	} {
		if move[0] == s.path(journalName) && !s.has(journalName) {
			continue
		}
		if err := errors.Join(os.Rename(move[0], move[1]), syncPath(dir)); err != nil {
			return err
		}
	}
	return nil
}

// Seeded reports whether the folder holds state from which to found a cluster.
func (s *Store) Seeded() bool { return s.has(seedFile) }

// A Seed is that state, in the form of a snapshot.
type Seed struct {
	io.ReadCloser
	Size  int64
	Index uint64
}

// OpenSeed checks the seed by loading it into a machine, and opens it.
func (s *Store) OpenSeed(scratch Machine) (Seed, error) { return openSeed(s.dir, scratch) }

func openSeed(dir string, machine Machine) (Seed, error) {
	f, err := os.Open(filepath.Join(dir, seedFile))
	if err != nil {
		return Seed{}, err
	}
	if err := machine.Restore(f); err != nil {
		f.Close()
		return Seed{}, fmt.Errorf("%s is %w; restore the backup again, into a new folder", f.Name(), err)
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil {
		f.Close()
	}
	return Seed{f, size, machine.Index()}, err
}

// RemoveSeed is for when the seed has become the folder's snapshot.
func (s *Store) RemoveSeed() error { return errors.Join(os.Remove(s.path(seedFile)), syncPath(s.dir)) }

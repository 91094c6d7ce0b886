// Package storage keeps a server's data folder: its identity, the Raft log and
// votes in bbolt, a journal of the log's newest entries, and the latest snapshot.
package storage

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/nsd/nsd/internal/table/record"
)

// The contents of a data folder.
const (
	dbFile      = "raft.db"
	journalName = "journal"
	snapshotDir = "snapshots"
	seedFile    = "seed"   // state from which the next start founds a cluster
	formatFile  = "format" // tells a folder that lost its database from a new one
)

const cachedLogs = 128

// Options adjust a [Store]. All may be left out.
type Options struct {
	// OnFailure is called when the disk fails or hangs, or a file proves to be
	// damaged, on the goroutine that met the fault, if there is one. A snapshot
	// that fails for lack of descriptors, memory or space only returns its error.
	OnFailure func(error)
	// MayOverlap says whether an append may go on after it returns. See [Store.Synced].
	MayOverlap func([]*raft.Log) bool
	// OnSync is told how long each append to the log took.
	OnSync func(time.Duration)
	// BeforeWrite lets a test fail or hang a write. It is given the write's label.
	BeforeWrite func(label string) error
	// HangLimit is how long a write may take before the disk counts as hung.
	HangLimit time.Duration
	// Space lets a test answer for [Store.Space].
	Space func() (free, total int64)
}

// A Store is an open data folder. Only one process can hold it.
type Store struct {
	Log       raft.LogStore
	Stable    *stable
	Snapshots raft.SnapshotStore

	dir     string
	format  int // in the format file; 0 if there is none
	db      *raftboltdb.BoltStore
	journal journal
	disk    *disk
	// cutShort is the damage at which a reader's log ends.
	cutShort error
}

// Open opens a data folder, which it creates if need be.
func Open(dir string, opts Options) (*Store, error) {
	if err := os.MkdirAll(filepath.Join(dir, snapshotDir), 0o700); err != nil {
		return nil, (&disk{dir: dir}).explain("create it", err)
	}
	s, err := open(dir, false)
	if err != nil {
		return nil, err
	}
	if err := s.tidy(); err != nil {
		s.Close()
		return nil, s.disk.explain("prepare it", err)
	}
	s.disk.watch(opts)
	return s, nil
}

func open(dir string, readOnly bool) (*Store, error) {
	s := &Store{dir: dir, disk: &disk{dir: dir}}
	err := s.checkFormat()
	if err == nil {
		err = safely(func() error { return s.openFiles(readOnly) })
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("the data folder %s is in use by another nsd; stop that one, or use another folder", dir)
	}
	if err != nil {
		s.Close()
		return nil, s.disk.explain("open it", err)
	}
	return s, nil
}

func (s *Store) openFiles(readOnly bool) (err error) {
	if s.db, err = openBolt(s.path(dbFile), readOnly); err != nil {
		return err
	}
	s.Stable = &stable{db: s.db, disk: s.disk}
	s.journal.db = s.db
	if err := s.loadJournal(); readOnly && errors.Is(err, record.ErrDamaged) {
		s.cutShort = err
	} else if err != nil {
		return err
	}
	if s.Log, err = raft.NewLogCache(cachedLogs, &log{db: &s.journal, disk: s.disk}); err != nil {
		return err
	}
	if s.Snapshots, err = openSnapshots(s.disk); err != nil {
		return err
	}
	return s.checkSnapshot()
}

// tidy finishes or undoes whatever a crash cut short.
func (s *Store) tidy() error {
	if err := removeUnfinished(s.path(snapshotDir), nil); err != nil {
		return err
	}
	if err := s.startJournal(); err != nil {
		return err
	}
	if err := s.undoHalfBootstrap(); err != nil {
		return err
	}
	return s.AlignLog()
}

func (s *Store) path(names ...string) string {
	return filepath.Join(append([]string{s.dir}, names...)...)
}

// Stalled reports whether a write has been under way for suspiciously long.
func (s *Store) Stalled() bool { return s.disk.stalled.Load() }

// Explain adds to a fault of the folder's contents what the operator should do.
func (s *Store) Explain(action string, err error) error { return s.disk.explain(action, err) }

// Close releases the folder.
func (s *Store) Close() error {
	_ = s.Synced(math.MaxUint64) // a failure has been reported
	s.disk.stopWatching()
	if s.db == nil {
		return nil
	}
	return errors.Join(s.journal.close(), s.db.Close())
}

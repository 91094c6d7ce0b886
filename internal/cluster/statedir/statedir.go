// Package statedir keeps the log of a cluster of one in a state folder, which
// processes on many machines take turns to own.
//
// The folder may be on NFS or Lustre, so nothing rests on a file lock, on another
// machine's clock or on a name's absence, which NFS caches. Only creating a name is
// safe. The log is a run of numbered records, and a commit is a link from a synced
// draft to the next number. A takeover, a sign of life and an owner's end are
// commits too. So an owner that has been replaced cannot commit, and a takeover
// that rests on an old view fails.
//
//	cluster                        the cluster's ID; linked once, and never removed
//	ended                          the number of a record at which a server ended
//	segments/N-ID/                 a segment, whose first record is N
//	segments/N-ID/base             names the snapshot and the packs that come before it
//	segments/N-ID/drafts/          where its records are written
//	segments/N-ID/N, N+1, …        its records; the last names the next segment
//	segments/N-ID.snapshot, .pack  the state, and the entries of earlier segments
//
// An old segment loses its drafts folder before any record. With nothing to link
// from, a process that was paused cannot take a number that has been freed.
package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/table/record"
)

// Why a folder cannot be used now.
var (
	ErrMissing = errors.New("there is no state folder")
	ErrTaken   = errors.New("another process has taken it over")

	errNoLinks = errors.New("its file system has no hard links")
)

// A Folder is one process's view of a state folder. It is not safe for concurrent use.
type Folder struct {
	fs   FS
	path string

	exists  bool // the cluster does, whatever a lookup says
	cluster cluster
	head    head      // as last seen
	since   time.Time // when it was first seen
}

// Open returns the folder at path. With create it makes the directory if need be.
// Without, it changes nothing. wrap, which may be nil, can stand between it and its file system.
func Open(path string, create bool, wrap func(FS) FS) (*Folder, error) {
	f := &Folder{fs: dirFS(path), path: path}
	if wrap != nil {
		f.fs = wrap(f.fs)
	}
	if create {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return nil, f.Explain("create it", err)
		}
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, f.missing()
	case err != nil:
		return nil, f.Explain("open it", err)
	case int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return nil, fmt.Errorf("the state folder %s belongs to another user; only its owner can use it", path)
	}
	names, err := f.fs.ReadDir(".")
	switch {
	case err != nil:
		return nil, f.Explain("open it", err)
	case len(names) > 0 && !slices.Contains(names, segmentsDir) && !slices.Contains(names, clusterFile):
		return nil, fmt.Errorf("%s is not a state folder, and holds other files; give a new or empty folder", path)
	case !create:
		return f, nil
	}
	if mode := info.Mode(); mode&0o077 != 0 {
		if err := os.Chmod(path, mode&^0o077); err != nil {
			return nil, f.Explain("make it private", err)
		}
	}
	if len(names) == 0 {
		_ = syncDir(f.fs, "..") // its parent may not be ours to read
	}
	return f, f.Explain("create it", f.found())
}

func (f *Folder) missing() error { return fmt.Errorf("%w at %s; check the path", ErrMissing, f.path) }

// Cluster returns the cluster's ID, once [Folder.Look] has succeeded.
func (f *Folder) Cluster() string { return f.cluster.ID }

// found gives the folder a cluster, unless it has one. Of many founders one wins.
func (f *Folder) found() error {
	f.exists = true
	if _, err := f.fs.ReadFile(clusterFile); !isGone(err) {
		return err
	}
	if err := mkdir(f.fs, segmentsDir); err != nil {
		return err
	}
	// With its cluster file lost, a folder in use would pass for a new one.
	if _, used, _ := f.lastListed(); used {
		return nil
	}
	name := newName(1, "")
	err := makeSegment(f.fs, name, base{})
	if err == nil {
		s := newSegment(f.fs, name)
		err = s.link(clusterFile, seal(cluster{ID: storage.RandomID(), First: name}))
		s.close()
	}
	if !isGone(err) && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if winner, err := readSealed[cluster](f.fs, clusterFile); err == nil && winner.First != name {
		removeSegment(f.fs, name)
	}
	return nil
}

// Explain adds the folder and what to do to an error, unless that is nil.
func (f *Folder) Explain(action string, err error) error {
	if err == nil {
		return nil
	}
	advice := "; " + storage.Advice(err)
	switch {
	case errors.Is(err, ErrTaken):
		advice = ""
	case errors.Is(err, errNoLinks):
		advice = "; use a folder on another"
	case errors.Is(err, record.ErrDamaged):
		advice = "; put back a whole copy of it, or use a new folder"
	}
	return fmt.Errorf("state folder %s: cannot %s: %w%s", filepath.Clean(f.path), action, err, advice)
}

package statedir

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"

	"github.com/nsd/nsd/internal/cluster/storage"
)

// A segment is open for commits. Each waits for three calls: a synced write, the
// link and a sync of the directory. The others are made beside them.
type segment struct {
	fs      FS
	name    string
	dir     func() (File, error)
	next    chan draft // made ahead of time
	tidying sync.WaitGroup
}

type draft struct {
	File
	name string
	err  error
}

// makeSegment makes one that no record names yet. Only it ever makes a drafts folder.
func makeSegment(fsys FS, name string, b base) error {
	for _, dir := range []string{inSegments(name), inSegments(name, draftsDir)} {
		if err := mkdir(fsys, dir); err != nil {
			return err
		}
	}
	if err := writeFile(fsys, inSegments(name, baseFile), create|os.O_SYNC, seal(b)); err != nil {
		return err
	}
	return cmp.Or(syncDir(fsys, inSegments(name)), syncDir(fsys, segmentsDir))
}

func newSegment(fsys FS, name string) *segment {
	s := &segment{fs: fsys, name: name, next: make(chan draft, 1)}
	s.dir = sync.OnceValues(func() (File, error) { return fsys.OpenFile(inSegments(name), os.O_RDONLY) })
	go s.prepare()
	return s
}

func (s *segment) draftName() string { return inSegments(s.name, draftsDir, storage.RandomID()) }

func (s *segment) prepare() {
	d := draft{name: s.draftName()}
	d.File, d.err = s.fs.OpenFile(d.name, create|os.O_SYNC)
	s.next <- d
}

// publish makes c the record of its number, unless there has ever been one.
func (s *segment) publish(c commit) error {
	dir, err := s.dir()
	if err == nil {
		err = s.link(inSegments(s.name, recordName(c.Number)), seal(c))
	}
	if err == nil {
		err = syncNames(dir)
	}
	if isGone(err) || errors.Is(err, os.ErrExist) {
		return ErrTaken
	}
	return err
}

// link gives data a name that must be new.
func (s *segment) link(name string, data []byte) error {
	d := <-s.next
	go s.prepare()
	if d.err != nil {
		return d.err
	}
	defer s.tidying.Go(func() { s.discard(d) })
	if _, err := d.Write(data); err != nil {
		return err
	}
	err := s.fs.Link(d.name, name)
	if err == nil {
		return nil
	}
	// The call may have been sent twice. The data names its writer, so it tells.
	if there, readErr := s.fs.ReadFile(name); readErr == nil && bytes.Equal(there, data) {
		return nil
	}
	if errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EXDEV) || errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%w (%w)", errNoLinks, err)
	}
	return err
}

// discard may fail, since a sweep takes what it leaves.
func (s *segment) discard(d draft) {
	if d.err == nil {
		_, _ = d.Close(), s.fs.Remove(d.name)
	}
}

func (s *segment) close() {
	s.discard(<-s.next)
	s.tidying.Wait()
	if dir, err := s.dir(); err == nil {
		dir.Close()
	}
}

// sweep removes what was made for records before first, but for the files to keep.
// Segment first must have a record, so that readers find it. What fails now goes next time.
func sweep(fsys FS, first uint64, keep []string) {
	names, _ := fsys.ReadDir(segmentsDir)
	for _, name := range names {
		switch number := numberOf(name); {
		case number == 0 || number >= first || slices.Contains(keep, name):
		case path.Ext(name) != "":
			_ = remove(fsys, inSegments(name))
		default:
			removeSegment(fsys, name)
		}
	}
}

// removeSegment frees no number until nobody can commit there, and no reader can take
// what is left for the whole log.
func removeSegment(fsys FS, name string) {
	if removeDir(fsys, inSegments(name, draftsDir)) == nil && remove(fsys, inSegments(name, baseFile)) == nil {
		_ = removeDir(fsys, inSegments(name))
	}
}

// removeDir succeeds only if the directory is gone, whatever its listing showed.
func removeDir(fsys FS, dir string) error {
	names, _ := fsys.ReadDir(dir)
	for _, name := range names {
		_ = remove(fsys, path.Join(dir, name)) // or else the directory stays
	}
	return remove(fsys, dir)
}

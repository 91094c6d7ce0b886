package storage

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/hashicorp/raft"
)

const (
	writeSnapshot = "write a snapshot"
	// syncEvery keeps each sync of a snapshot short, as the log's wait behind it.
	syncEvery = 512 << 10
	// logSpace is what a snapshot leaves free. It can be tried again, while a
	// write to the log that finds the disk full stops the server.
	logSpace = 4 << 20
)

// A watchedSink syncs as it goes, reports the faults of its disk, and leaves
// nothing behind when it fails.
type watchedSink struct {
	raft.SnapshotSink
	store    *snapshots
	meta     raft.SnapshotMeta
	unsynced int
	failed   error // of a write
}

func (s *watchedSink) statePath() string {
	return filepath.Join(s.store.dir, s.ID()+unfinished, stateFile)
}

func (s *watchedSink) Write(p []byte) (n int, err error) {
	err = s.store.disk.watched(writeSnapshot, func() (err error) {
		n, err = s.SnapshotSink.Write(p)
		s.meta.Size += int64(n)
		if s.unsynced += n; err != nil || s.unsynced < syncEvery {
			return err
		}
		s.unsynced = 0
		if free, _, err := s.store.disk.space(); err == nil && free < logSpace {
			return fmt.Errorf("the last %d MiB are kept for the log: %w", logSpace>>20, syscall.ENOSPC)
		}
		return syncPath(s.statePath())
	})
	err = s.store.disk.failUnlessPassing(writeSnapshot, err)
	s.failed = cmp.Or(s.failed, err)
	return n, err
}

func (s *watchedSink) Close() error {
	if s.failed != nil {
		return cmp.Or(s.failed, s.Cancel())
	}
	return s.store.disk.failUnlessPassing(writeSnapshot, s.finish(s.publish))
}

// publish notes the snapshot as the latest once it has its name, as it may have
// even if Raft fails afterwards.
func (s *watchedSink) publish() error {
	err := s.SnapshotSink.Close()
	if _, missing := os.Stat(filepath.Join(s.store.dir, s.ID())); err != nil && missing != nil {
		return err
	}
	if old := s.store.latest.Load(); old == nil || compareSnapshots(&s.meta, old) > 0 {
		s.store.latest.Store(&s.meta)
	}
	return err
}

// compareSnapshots is the order by which Raft chooses the one to keep.
func compareSnapshots(a, b *raft.SnapshotMeta) int {
	return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Index, b.Index), cmp.Compare(a.ID, b.ID))
}

func (s *watchedSink) Cancel() error {
	return s.finish(func() error {
		// After a failed write Raft leaves the file open, so removing it frees no space.
		_ = os.Truncate(s.statePath(), 0)
		return s.SnapshotSink.Cancel()
	})
}

// finish runs the sink's last step, and removes what that leaves.
func (s *watchedSink) finish(last func() error) error {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	err := last()
	delete(s.store.writing, s.ID()+unfinished)
	if err != nil {
		_ = removeUnfinished(s.store.dir, s.store.writing) // what stays now goes next time
	}
	return err
}

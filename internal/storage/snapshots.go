package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/record"
)

// Within a snapshot's folder. Raft's meta.json has no checksum, and with a wrong
// index there, entries would be skipped or applied twice. Hence the copy.
const (
	stateFile    = "state.bin"
	metaCopyFile = "meta.check"
)

func sealMeta(index, term uint64, config raft.Configuration, configIndex uint64) []byte {
	return record.Seal(index, term, raft.EncodeConfiguration(config), configIndex)
}

// snapshots is Raft's store of files, kept private and with damage reported.
type snapshots struct {
	*raft.FileSnapshotStore
	dir  string
	disk *disk
}

func (s *snapshots) Create(version raft.SnapshotVersion, index, term uint64,
	config raft.Configuration, configIndex uint64, trans raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.create(version, index, term, config, configIndex, trans)
	if err != nil {
		return nil, s.disk.fail(writeSnapshot, err)
	}
	return &watchedSink{SnapshotSink: sink, disk: s.disk, path: filepath.Join(s.dir, sink.ID()+".tmp", stateFile)}, nil
}

func (s *snapshots) create(version raft.SnapshotVersion, index, term uint64,
	config raft.Configuration, configIndex uint64, trans raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, config, configIndex, trans)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(s.dir, sink.ID()+".tmp")
	err = errors.Join(
		os.Chmod(dir, 0o700),
		os.Chmod(filepath.Join(dir, "meta.json"), 0o600),
		os.Chmod(filepath.Join(dir, stateFile), 0o600),
		writeFile(filepath.Join(dir, metaCopyFile), func(w io.Writer) error {
			_, err := w.Write(sealMeta(index, term, config, configIndex))
			return err
		}),
	)
	if err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return sink, nil
}

const (
	writeSnapshot = "write a snapshot"
	// syncEvery keeps each sync of a snapshot short, as the log's wait behind it.
	syncEvery = 512 << 10
)

// A watchedSink syncs as it goes, and reports the faults of its disk.
type watchedSink struct {
	raft.SnapshotSink
	disk     *disk
	path     string
	unsynced int
}

func (s *watchedSink) Write(p []byte) (n int, err error) {
	err = s.disk.writeNow(writeSnapshot, func() (err error) {
		n, err = s.SnapshotSink.Write(p)
		if s.unsynced += n; err != nil || s.unsynced < syncEvery {
			return err
		}
		s.unsynced = 0
		return syncPath(s.path)
	})
	return n, err
}

func (s *watchedSink) Close() error { return s.disk.fail(writeSnapshot, s.SnapshotSink.Close()) }

func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, data, err := s.FileSnapshotStore.Open(id)
	if err == nil {
		return meta, data, nil
	}
	if latest, _ := s.List(); len(latest) > 0 && latest[0].ID != id {
		return nil, nil, err // a newer one has just replaced it
	}
	if _, fromDisk := errors.AsType[*fs.PathError](err); !fromDisk || errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("it is %w: %w", record.ErrDamaged, err)
	}
	return nil, nil, s.disk.fail("read the snapshot "+id, err)
}

// checkSnapshot compares what Raft says of the latest snapshot with the copy.
func (s *Store) checkSnapshot() error {
	meta, err := s.latestSnapshot()
	if err != nil || meta == nil {
		return err
	}
	copied, err := os.ReadFile(s.path(snapshotDir, meta.ID, metaCopyFile))
	state, stateErr := os.Stat(s.path(snapshotDir, meta.ID, stateFile))
	if err = cmp.Or(err, stateErr); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || state.Size() != meta.Size || meta.Version != raft.SnapshotVersionMax ||
		!bytes.Equal(copied, sealMeta(meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex)) {
		return fmt.Errorf("the snapshot %q is %w", meta.ID, record.ErrDamaged)
	}
	return nil
}

// latestSnapshot returns nil if there is none.
func (s *Store) latestSnapshot() (*raft.SnapshotMeta, error) {
	list, err := s.Snapshots.List()
	if err != nil || len(list) == 0 {
		return nil, err
	}
	return list[0], nil
}

package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/record"
)

// snapshots is Raft's store of files, kept private and with damage reported.
type snapshots struct {
	*raft.FileSnapshotStore
	dir  string
	disk *disk
}

func (s *snapshots) Create(version raft.SnapshotVersion, index, term uint64,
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
		os.Chmod(filepath.Join(dir, "state.bin"), 0o600),
	)
	if err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return sink, nil
}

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

// latestSnapshot returns nil if there is none.
func (s *Store) latestSnapshot() (*raft.SnapshotMeta, error) {
	list, err := s.Snapshots.List()
	if err != nil || len(list) == 0 {
		return nil, err
	}
	return list[0], nil
}

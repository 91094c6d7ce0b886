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
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/table/record"
)

// Within a snapshot's folder. Raft's meta.json has no checksum, and with a wrong
// index there, entries would be skipped or applied twice. Hence the copy.
const (
	stateFile    = "state.bin"
	metaFile     = "meta.json"
	metaCopyFile = "meta.check"
)

// unfinished ends the name of a snapshot's folder until it is whole.
const unfinished = ".tmp"

func sealMeta(index, term uint64, config raft.Configuration, configIndex uint64) []byte {
	return record.Seal(index, term, raft.EncodeConfiguration(config), configIndex)
}

// snapshots is Raft's store of files, kept private and with damage reported.
type snapshots struct {
	*raft.FileSnapshotStore
	dir  string
	disk *disk
	// latest is kept in memory. Raft's List passes over a snapshot that it cannot
	// open, so with no descriptor to spare it would say that there is none.
	latest atomic.Pointer[raft.SnapshotMeta]

	mu      sync.Mutex      // held while a snapshot's folder is made, renamed or removed
	writing map[string]bool // the folders of open sinks, by name
}

func openSnapshots(d *disk) (*snapshots, error) {
	// One is kept: the log does not reach back to an older one for certain.
	files, err := raft.NewFileSnapshotStore(d.dir, 1, io.Discard)
	if err != nil {
		return nil, err
	}
	s := &snapshots{FileSnapshotStore: files, dir: filepath.Join(d.dir, snapshotDir), disk: d, writing: map[string]bool{}}
	if err := checkReadable(s.dir); err != nil {
		return nil, err
	}
	list, err := files.List()
	if len(list) > 0 {
		s.latest.Store(list[0])
	}
	return s, err
}

// checkReadable keeps a snapshot that cannot be opened from looking like a lost one.
func checkReadable(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() || filepath.Ext(entry.Name()) == unfinished {
			continue
		}
		if _, err := readSmall(filepath.Join(dir, entry.Name(), metaFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return err
}

// removeUnfinished removes the half-written snapshots that Raft leaves behind
// after a crash or a failure, except for those that are still being written.
func removeUnfinished(dir string, writing map[string]bool) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == unfinished && !writing[name] {
			err = cmp.Or(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	if latest := s.latest.Load(); latest != nil {
		return []*raft.SnapshotMeta{new(*latest)}, nil
	}
	return nil, nil
}

func (s *snapshots) Create(version raft.SnapshotVersion, index, term uint64,
	config raft.Configuration, configIndex uint64, trans raft.Transport,
) (raft.SnapshotSink, error) {
	s.mu.Lock()
	sink, err := s.create(version, index, term, config, configIndex, trans)
	if err == nil {
		s.writing[sink.ID()+unfinished] = true
	}
	_ = removeUnfinished(s.dir, s.writing) // what stays now goes next time
	s.mu.Unlock()
	if err != nil {
		return nil, s.disk.failUnlessPassing(writeSnapshot, err)
	}
	return &watchedSink{SnapshotSink: sink, store: s, meta: raft.SnapshotMeta{
		Version: version, ID: sink.ID(), Index: index, Term: term, Configuration: config.Clone(), ConfigurationIndex: configIndex,
	}}, nil
}

func (s *snapshots) create(version raft.SnapshotVersion, index, term uint64,
	config raft.Configuration, configIndex uint64, trans raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, config, configIndex, trans)
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(s.dir, sink.ID()+unfinished)
	err = cmp.Or(
		os.Chmod(dir, 0o700),
		os.Chmod(filepath.Join(dir, metaFile), 0o600),
		os.Chmod(filepath.Join(dir, stateFile), 0o600),
		WriteFile(filepath.Join(dir, metaCopyFile), func(w io.Writer) error {
			_, err := w.Write(sealMeta(index, term, config, configIndex))
			return err
		}),
	)
	if err != nil {
		_ = sink.Cancel() // the caller removes what this leaves
		return nil, err
	}
	return sink, nil
}

func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, data, err := s.FileSnapshotStore.Open(id)
	if err == nil {
		return meta, data, nil
	}
	s.mu.Lock() // waits for a sink that is closing
	latest := s.latest.Load()
	s.mu.Unlock()
	if latest != nil && latest.ID != id {
		return nil, nil, err // a newer one has just replaced it
	}
	if _, fromDisk := errors.AsType[*fs.PathError](err); !fromDisk || errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("it is %w: %w", record.ErrDamaged, err)
	}
	return nil, nil, s.disk.failUnlessPassing("read the snapshot "+id, err)
}

// checkSnapshot compares what Raft says of the latest snapshot with the copy.
func (s *Store) checkSnapshot() error {
	meta, err := s.latestSnapshot()
	if err != nil || meta == nil {
		return err
	}
	copied, err := readSmall(s.path(snapshotDir, meta.ID, metaCopyFile))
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

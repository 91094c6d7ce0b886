package storage

import (
	"cmp"
	"os"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/nsd/nsd/internal/table/record"
)

// InMemory returns a store with no folder, for a cluster whose only voter is self. It has
// an empty snapshot at index and term, after which log goes on.
func InMemory(id Identity, self raft.Server, index, term uint64, log raft.LogStore, opts Options) (*Store, error) {
	d := &disk{opts: opts}
	s := &Store{
		Log: log, Stable: &stable{db: memoryKeys{raft.NewInmemStore()}, disk: d}, Snapshots: raft.NewInmemSnapshotStore(),
		dir: os.DevNull, format: record.Format, disk: d, // so it has no file, and needs none
	}
	_, encoder := raft.NewInmemTransport(self.Address) // of the list of servers
	sink, err := s.Snapshots.Create(raft.SnapshotVersionMax, index, term, raft.Configuration{Servers: []raft.Server{self}}, index, encoder)
	if err != nil {
		return nil, err
	}
	return s, cmp.Or(sink.Close(), s.SaveIdentity(id), s.Stable.put(termKey, term))
}

// keys is what a stable store needs of bbolt.
type keys interface {
	Get(key []byte) ([]byte, error)
	Set(key, value []byte) error
}

type memoryKeys struct{ *raft.InmemStore }

func (m memoryKeys) Get(key []byte) ([]byte, error) {
	if value, err := m.InmemStore.Get(key); err == nil {
		return value, nil
	}
	return nil, raftboltdb.ErrKeyNotFound
}

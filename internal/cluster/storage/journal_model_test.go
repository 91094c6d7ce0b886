package storage

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/raft"
)

const modelSectors = 4 * blockSectors

var errCrashed = errors.New("the process is gone")

// A modelDisk holds a journal's file and its database. A write to the file is in a
// cache until it is synced. The database's transactions are atomic, as bbolt's are.
type modelDisk struct {
	memoryKeys
	random *rand.Rand
	bug    string // planted, to show that the test can fail

	cache, synced []byte
	unsynced      map[int][][]byte // for each sector, all that it has held since its last sync
	stepsLeft     int              // until the process crashes
	crashedIn     string
}

func newModelDisk(random *rand.Rand, bug string) *modelDisk {
	return &modelDisk{
		memoryKeys: memoryKeys{raft.NewInmemStore()}, random: random, bug: bug,
		cache: emptyJournal(modelSectors), synced: emptyJournal(modelSectors), unsynced: map[int][][]byte{},
	}
}

// step has two points at which the process may crash: before the change, and after it.
func (d *modelDisk) step(name string, change func() error) error {
	for _, f := range []func() error{change, func() error { return nil }} {
		if d.stepsLeft--; d.stepsLeft == -1 {
			d.crashedIn = name
		}
		if d.stepsLeft < 0 {
			return errCrashed
		}
		if err := f(); err != nil {
			return err
		}
	}
	return nil
}

// cutPower leaves each sector as it was at any time since its last sync, whatever
// becomes of the others. So writes are torn, reordered and lost.
func (d *modelDisk) cutPower() {
	for number := range modelSectors {
		versions := d.unsynced[number]
		if i := d.random.IntN(len(versions) + 1); i < len(versions) {
			copy(d.synced[number*sectorBytes:], versions[i])
		}
	}
	copy(d.cache, d.synced)
	clear(d.unsynced)
}

func (d *modelDisk) WriteAt(data []byte, offset int64) (int, error) {
	number := int(offset / sectorBytes)
	for raw := range slices.Chunk(data, sectorBytes) {
		if err := d.step("write", func() error {
			copy(d.cache[number*sectorBytes:][:sectorBytes], raw)
			d.unsynced[number] = append(d.unsynced[number], bytes.Clone(raw))
			return nil
		}); err != nil {
			return 0, err
		}
		number++
	}
	return len(data), nil
}

func (d *modelDisk) Sync() error {
	return d.step("sync", func() error {
		if d.bug != "no sync" {
			copy(d.synced, d.cache)
			clear(d.unsynced)
		}
		return nil
	})
}

func (d *modelDisk) Close() error { return nil }

func (d *modelDisk) Set(key, value []byte) error {
	return d.step("next lap", func() error {
		if old, _ := d.Get(key); old != nil && d.bug == "no new lap" {
			return nil
		}
		return d.memoryKeys.Set(key, value)
	})
}

func (d *modelDisk) StoreLogs(entries []*raft.Log) error {
	return d.step("store", func() error {
		if d.bug == "a move drops an entry" {
			entries = entries[1:]
		}
		return d.memoryKeys.StoreLogs(entries)
	})
}

func (d *modelDisk) DeleteRange(from, to uint64) error {
	return d.step("delete", func() error { return d.memoryKeys.DeleteRange(from, to) })
}

// FirstIndex and LastIndex look at the entries, as bbolt does. Raft's store in memory only guesses.
func (d *modelDisk) FirstIndex() (uint64, error) { return d.find(1, 1), nil }
func (d *modelDisk) LastIndex() (uint64, error)  { return d.find(modelIndexes, -1), nil }

const modelIndexes = 100

func (d *modelDisk) find(from, step int) uint64 {
	var entry raft.Log
	for i := from; 0 < i && i <= modelIndexes; i += step {
		if d.GetLog(uint64(i), &entry) == nil {
			return uint64(i)
		}
	}
	return 0
}

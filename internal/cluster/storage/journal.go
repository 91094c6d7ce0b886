package storage

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/table/record"
)

// journalFormat is the first format whose folders have a journal.
const journalFormat = 3

// lapKey holds the journal's lap, if the folder has a journal.
const lapKey = "journal"

// A journal is the log in bbolt, and its newest entries in a file beside it. An
// append to that file takes one sync, where bbolt needs two.
//
// The file is written from its start again and again, in numbered laps. Only the
// lap that bbolt names counts. So a move stores the entries in bbolt and then names
// the next lap, and nothing that the file holds is deleted or overwritten before that.
type journal struct {
	db database
	// tail holds the entries of this lap, which have no gaps. Readers take no lock,
	// and look here before they look in db.
	tail atomic.Pointer[[]*raft.Log]

	mu     sync.Mutex  // held by a writer
	file   journalFile // nil until the journal is started
	lap    uint64
	next   int   // the sector at which the next append starts
	size   int   // of the file, in sectors
	failed error // after which nobody knows what the disk holds
}

// database is what a journal needs of bbolt. Each write is atomic and synced.
type database interface {
	raft.LogStore
	keys
}

// A journalFile has a fixed size.
type journalFile interface {
	io.WriterAt
	io.Closer
	Sync() error
}

// load takes in the file's contents. If they are damaged, it keeps the entries before the damage.
func (j *journal) load(contents []byte, lap uint64) error {
	entries, err := decodeLap(contents, lap)
	j.lap = lap
	j.tail.Store(&entries)
	return err
}

// start begins to append to the file that was loaded. It takes a new lap even if
// the last has no entries, since that may hold parts of a torn append.
func (j *journal) start(file journalFile, sectors int) error {
	return j.write(func() error {
		j.file, j.size = file, sectors
		return j.move()
	})
}

func (j *journal) write(write func() error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failed == nil {
		j.failed = safely(write)
	}
	return j.failed
}

func (j *journal) entries() []*raft.Log {
	if tail := j.tail.Load(); tail != nil {
		return *tail
	}
	return nil
}

// move empties the journal into the database. A crash halfway leaves the entries in both.
func (j *journal) move() error {
	if tail := j.entries(); len(tail) > 0 {
		if err := j.db.StoreLogs(tail); err != nil {
			return err
		}
	}
	if err := j.db.Set([]byte(lapKey), record.Seal(j.lap+1)); err != nil {
		return err
	}
	j.lap, j.next = j.lap+1, 0
	j.tail.Store(nil)
	return nil
}

func (j *journal) moveAny() error {
	if len(j.entries()) == 0 {
		return nil
	}
	return j.move()
}

// StoreLogs takes entries that have no gaps, and keeps them.
func (j *journal) StoreLogs(entries []*raft.Log) error {
	return j.write(func() error {
		last, err := j.LastIndex()
		if err != nil {
			return err
		}
		if j.file != nil && entries[0].Index == last+1 {
			// Writing a large append twice would cost more than the second sync.
			if data := record.SealAs(journalFormat, entries); sectorsFor(len(data)) <= j.size/4 {
				return j.append(entries, data)
			}
		}
		if err := j.moveAny(); err != nil {
			return err
		}
		return j.db.StoreLogs(entries)
	})
}

func (j *journal) append(entries []*raft.Log, data []byte) error {
	if j.next+sectorsFor(len(data)) > j.size {
		if err := j.move(); err != nil {
			return err
		}
	}
	if _, err := j.file.WriteAt(encodeAppend(j.lap, j.next, data), int64(j.next)*sectorBytes); err != nil {
		return err
	}
	if err := j.file.Sync(); err != nil {
		return err
	}
	j.next = afterAppend(j.next, len(data))
	j.tail.Store(new(append(j.entries(), entries...)))
	return nil
}

// DeleteRange holds up no append if all of the range has been moved.
func (j *journal) DeleteRange(from, to uint64) error {
	if tail := j.entries(); len(tail) > 0 && to >= tail[0].Index {
		if err := j.write(j.moveAny); err != nil {
			return err
		}
	}
	return j.db.DeleteRange(from, to)
}

func (j *journal) GetLog(index uint64, entry *raft.Log) error {
	if tail := j.entries(); len(tail) > 0 && tail[0].Index <= index && index <= tail[len(tail)-1].Index {
		*entry = *tail[index-tail[0].Index]
		return nil
	}
	return j.db.GetLog(index, entry)
}

func (j *journal) FirstIndex() (uint64, error) {
	tail := j.entries()
	first, err := j.db.FirstIndex()
	if first == 0 && len(tail) > 0 {
		first = tail[0].Index
	}
	return first, err
}

func (j *journal) LastIndex() (uint64, error) {
	tail := j.entries()
	last, err := j.db.LastIndex()
	if len(tail) > 0 {
		last = max(last, tail[len(tail)-1].Index)
	}
	return last, err
}

var errJournalClosed = errors.New("the journal is closed")

func (j *journal) close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	file := j.file
	if j.file, j.failed = nil, errJournalClosed; file == nil {
		return nil
	}
	return file.Close()
}

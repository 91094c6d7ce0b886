package replica

import (
	"sync"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

const (
	maxEntryBytes     = 1 << 20 // unless one command alone is larger
	maxQueuedBytes    = 64 << 20
	maxQueuedCommands = 1 << 16
)

// A batch is the commands of one log entry.
type batch struct {
	commands   [][]byte
	bytes      int
	checkpoint bool
	urgent     bool // unless all its commands are patient
	taken      bool // by the proposer; guarded by the queue's lock

	done     chan struct{} // closed once the fields below are set
	index    uint64
	outcomes []fsm.Outcome
	err      error
}

func newBatch() *batch { return &batch{done: make(chan struct{})} }

// A queue collects commands while an entry is in flight.
type queue struct {
	mu       sync.Mutex
	batches  []*batch
	commands int
	bytes    int
	closed   bool
	filled   chan struct{} // wakes the proposer
}

// add puts a command into a batch, and returns its place there.
func (q *queue) add(command []byte) (*batch, int, error) { return q.addAs(command, false) }

// addAs is add for a command that may be patient.
func (q *queue) addAs(command []byte, patient bool) (*batch, int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.commands >= maxQueuedCommands || q.bytes+len(command) > maxQueuedBytes {
		return nil, 0, api.Overloaded.Errorf("%d writes are waiting for the log; retry in a moment", q.commands)
	}
	b := q.tail(len(command))
	b.commands = append(b.commands, command)
	b.bytes += len(command)
	if !patient && !b.urgent {
		b.urgent = true
		nudge(q.filled)
	}
	q.commands++
	q.bytes += len(command)
	return b, len(b.commands) - 1, nil
}

// addCheckpoint marks a batch as a checkpoint.
func (q *queue) addCheckpoint() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.tail(0)
	b.checkpoint, b.urgent = true, true
	return b
}

// tail returns the last batch, which has room for so many bytes.
func (q *queue) tail(bytes int) *batch {
	if n := len(q.batches); n == 0 || q.batches[n-1].bytes+bytes > maxEntryBytes {
		q.batches = append(q.batches, newBatch())
		nudge(q.filled)
	}
	return q.batches[len(q.batches)-1]
}

// take returns the oldest batch, which is an empty one if none is waiting.
func (q *queue) take() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 || q.closed {
		return newBatch()
	}
	b := q.batches[0]
	q.batches[0], q.batches = nil, q.batches[1:]
	q.commands -= len(b.commands)
	q.bytes -= b.bytes
	b.taken = true
	return b
}

func (q *queue) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.batches) == 0
}

func (q *queue) urgent() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.batches) > 1 || len(q.batches) == 1 && q.batches[0].urgent
}

// close makes sure that no more is taken, and reports whether b was.
func (q *queue) close(b *batch) (taken bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	return b.taken
}

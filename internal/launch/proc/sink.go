package proc

import (
	"bytes"
	"os"
	"slices"
	"sync"
)

const (
	// maxBacklogBytes is how far running children may get ahead of the reader of their output.
	maxBacklogBytes = 64 << 10
	// maxUnreadBytes is the same for children that are being stopped, and may print as they save their work.
	maxUnreadBytes = 16 << 20
)

// A Sink writes to a file in the background, in order.
type Sink struct {
	file    *os.File
	onError func(error) // gets the outcome of each write of children's output

	mu      sync.Mutex
	queue   []chunk       // the first is being written
	backlog int           // the bytes of children's output in queue
	wrote   chan struct{} // closed and replaced after each chunk
	unended *prefixer     // whose line the queue ends in
}

type chunk struct {
	data []byte
	note bool      // it is the launcher's own
	from *prefixer // or nil
}

func newSink(file *os.File, onError func(error)) *Sink {
	return &Sink{file: file, onError: onError, wrote: make(chan struct{})}
}

// Write queues a child's output. Its caller bounds the queue, with AwaitReader.
func (s *Sink) Write(p []byte) (int, error) {
	s.add(chunk{data: bytes.Clone(p)})
	return len(p), nil
}

func (s *Sink) add(c chunk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addLocked(c)
}

func (s *Sink) addLocked(c chunk) {
	if s.unended != nil && s.unended != c.from {
		c.data = slices.Insert(c.data, 0, '\n')
	}
	if s.unended = nil; c.from != nil && c.from.midLine() {
		s.unended = c.from
	}
	if !c.note {
		s.backlog += len(c.data)
	}
	if s.queue = append(s.queue, c); len(s.queue) == 1 {
		go s.write()
	}
}

// write writes the first chunk and all that follow, until the queue is empty.
func (s *Sink) write() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; len(s.queue) > 0; s.queue = s.queue[1:] {
		c := s.queue[0]
		s.mu.Unlock()
		if _, err := s.file.Write(c.data); !c.note {
			s.onError(err)
		}
		if s.mu.Lock(); !c.note {
			s.backlog -= len(c.data)
		}
		close(s.wrote)
		s.wrote = make(chan struct{})
	}
}

// Behind reports whether children that print to s must wait for its reader.
func (s *Sink) Behind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog > maxBacklogBytes
}

// AwaitReader waits until the reader is not far behind, or cancel is closed.
func (s *Sink) AwaitReader(cancel <-chan struct{}) { s.awaitBacklog(maxUnreadBytes, cancel) }

// awaitBacklog reports whether the backlog came down to limit before cancel was closed.
func (s *Sink) awaitBacklog(limit int, cancel <-chan struct{}) bool {
	return s.await(func() bool { return s.backlog <= limit }, cancel)
}

// await calls holds with the lock.
func (s *Sink) await(holds func() bool, cancel <-chan struct{}) bool {
	for {
		s.mu.Lock()
		ok, wrote := holds(), s.wrote
		s.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-wrote:
		case <-cancel:
			return false
		}
	}
}

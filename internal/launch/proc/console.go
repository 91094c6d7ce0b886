package proc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// maxBacklogBytes is how far running children may get ahead of the reader of their output.
	maxBacklogBytes = 64 << 10
	// maxUnreadBytes is the same for children that are being stopped, and may print as they save their work.
	maxUnreadBytes = 16 << 20
	// lastWrites is how long an exit waits for output that it may drop.
	lastWrites = time.Second
)

// Files are a launcher's standard streams.
type Files struct {
	Stdin, Stdout, Stderr *os.File
	// Notes, if set, takes the launcher's own lines in place of Stderr, but for its outcome, which the caller shows.
	Notes *os.File
}

// A Console is the launcher's standard output and standard error. No write to it
// blocks, so a reader that is stuck holds up only the children that print.
type Console struct {
	Stdout, Stderr *Sink
	notes          *Sink // for the launcher's own lines; as a rule, Stderr
	// OnReaderGone is called when a child's output first meets a closed pipe.
	OnReaderGone func(error)
	readerGone   sync.Once

	mu   sync.Mutex
	lost error // the first failure to write a child's output
}

// NewConsole starts no goroutine until there is something to write.
func NewConsole(f Files) *Console {
	c := &Console{OnReaderGone: func(error) {}}
	c.Stdout, c.Stderr = newSink(f.Stdout, c.noteLost), newSink(f.Stderr, c.noteLost)
	if sameFile(f.Stdout, f.Stderr) { // one writer keeps long lines whole
		c.Stdout = c.Stderr
	}
	if c.notes = c.Stderr; f.Notes != nil {
		c.notes = newSink(f.Notes, c.noteLost)
	}
	return c
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Notef tells the user something on the launcher's own account.
func (c *Console) Notef(format string, args ...any) {
	c.notes.add(chunk{data: fmt.Appendf(nil, "nsd: "+format+"\n", args...), note: true})
}

// noteLost lets the children run on: they must not die of a full disk under their log.
func (c *Console) noteLost(err error) {
	if errors.Is(err, syscall.EPIPE) {
		c.readerGone.Do(func() { c.OnReaderGone(err) })
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lost == nil {
		c.lost = fmt.Errorf("output was lost: %w", err)
		c.Notef("output is being lost: %v", err)
	}
}

// Close writes what is left, and then outcome, the launcher's last word. It returns
// outcome or, if that is nil, why output was lost. Children's output is waited
// for until hurry ends, as the reader may be a pager.
func (c *Console) Close(hurry context.Context, outcome error) error {
	patience, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	defer context.AfterFunc(hurry, func() { time.AfterFunc(lastWrites, giveUp) })()
	for _, s := range []*Sink{c.Stdout, c.Stderr} {
		if !s.awaitBacklog(0, patience.Done()) {
			c.noteLost(fmt.Errorf("nobody reads %s", s.file.Name()))
		}
	}
	c.mu.Lock()
	outcome = cmp.Or(outcome, c.lost)
	c.mu.Unlock()
	if outcome != nil && c.notes == c.Stderr {
		c.Notef("%v", outcome)
	}
	brief, cancel := context.WithTimeout(context.Background(), lastWrites)
	defer cancel()
	c.notes.await(func() bool { return len(c.notes.queue) == 0 }, brief.Done())
	return outcome
}

// A Sink writes to a file in the background, in order.
type Sink struct {
	file    *os.File
	onError func(error) // of children's output

	mu      sync.Mutex
	queue   []chunk       // the first is being written
	backlog int           // the bytes of children's output in queue
	wrote   chan struct{} // closed and replaced after each chunk
}

type chunk struct {
	data []byte
	note bool // it is the launcher's own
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
	if !c.note {
		s.backlog += len(c.data)
	}
	if s.queue = append(s.queue, c); len(s.queue) == 1 {
		go s.writeFrom(c)
	}
}

// writeFrom writes the first chunk, c, and all that follow until the queue is empty.
func (s *Sink) writeFrom(c chunk) {
	for more := true; more; c, more = s.advance() {
		if _, err := s.file.Write(c.data); err != nil && !c.note {
			s.onError(err)
		}
	}
}

func (s *Sink) advance() (next chunk, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if written := s.queue[0]; !written.note {
		s.backlog -= len(written.data)
	}
	close(s.wrote)
	s.wrote = make(chan struct{})
	if s.queue = s.queue[1:]; len(s.queue) == 0 {
		return chunk{}, false
	}
	return s.queue[0], true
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

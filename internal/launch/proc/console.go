package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

// lastWrites is how long an exit waits for output that it may drop.
const lastWrites = time.Second

// ErrOutputLost is the outcome of a launcher that has done all else.
var ErrOutputLost = errors.New("output was lost")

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

// noteLost takes the outcome of a write. It lets the children run on: they must not die of a full disk under their log.
func (c *Console) noteLost(err error) {
	if errors.Is(err, syscall.EPIPE) {
		c.readerGone.Do(func() { c.OnReaderGone(err) })
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lost == nil && err != nil {
		c.lost = fmt.Errorf("%w: %w", ErrOutputLost, err)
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

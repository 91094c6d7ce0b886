package hosts

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// An inputKind is what the starter's standard input is, which goes to the first host.
type inputKind int

const (
	noInput inputKind = iota
	// A file is copied before the job starts, so that every generation can read all of it, whatever becomes of the starter.
	fileInput
	pipeInput
	terminalInput // which has ended when it is gone
)

// A piece is some of standard input. The next comes once this is reported as taken,
// so that input that nobody reads holds up no other order.
type piece struct {
	Data []byte
	Last bool
	Err  string // why the rest cannot be read
}

// openInput returns a reader that leaves a file's offset alone, as a later command may be meant to read it.
func openInput(stdin *os.File) (inputKind, io.Reader) {
	info, errInput := stdin.Stat()
	null, errNull := os.Stat(os.DevNull)
	switch {
	case errInput != nil || errNull == nil && os.SameFile(info, null):
		return noInput, nil
	case info.Mode().IsRegular():
		start, _ := stdin.Seek(0, io.SeekCurrent) // no seek fails in a regular file
		return fileInput, io.NewSectionReader(stdin, start, math.MaxInt64)
	case term.IsTerminal(int(stdin.Fd())):
		return terminalInput, stdin
	}
	return pipeInput, stdin
}

func (l *link) sendInput(input io.Reader) {
	for buf, last := make([]byte, 1<<20), false; !last; {
		n, err := input.Read(buf)
		p := &piece{Data: bytes.Clone(buf[:n]), Last: err != nil}
		if last = p.Last; last && !errors.Is(err, io.EOF) {
			p.Err = err.Error()
		}
		l.hasInput.CompareAndSwap(false, n > 0)
		select {
		case l.orders <- order{Input: p}:
		case <-l.closed:
			return
		}
		select {
		case <-l.tookInput:
		case <-l.closed:
			return
		}
	}
}

// receiveInput returns nil if all of it has come.
func (r *remote) receiveInput(to io.Writer) error {
	for p := range r.input {
		if _, err := to.Write(p.Data); err != nil {
			return err
		}
		if r.queue <- (report{TookInput: true}); p.Err != "" {
			return errors.New(p.Err)
		}
		if p.Last {
			return nil
		}
	}
	return errors.New("the command that fed it has gone")
}

// openInput returns the children's standard input. lost gets an error if they want a part that will not come.
func (r *remote) openInput(kind inputKind, lost chan<- error) (*os.File, error) {
	switch kind {
	case noInput:
		return os.Open(os.DevNull)
	case fileInput:
		file, err := r.receiveFile()
		if err != nil {
			return nil, fmt.Errorf("cannot keep a copy of standard input in TMPDIR: %w", err)
		}
		return file, nil
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		err := r.receiveInput(ours)
		if err == nil || kind == terminalInput {
			ours.Close()
			return
		}
		awaitReadPastEnd(theirs, ours)
		lost <- fmt.Errorf("standard input was cut short: %w", err)
		<-r.ended // the pipe must stay open, or its end would look like the input's
		ours.Close()
	}()
	return theirs, nil
}

func (r *remote) receiveFile() (*os.File, error) {
	w, err := os.CreateTemp("", "nsd-input-")
	if err != nil {
		return nil, err
	}
	file, err := os.Open(w.Name())
	return file, cmp.Or(err, os.Remove(w.Name()), r.receiveInput(w), w.Close())
}

// awaitReadPastEnd returns when a reader has asked for more than was written. Nothing
// shows that a reader waits, so it offers one more byte, and sees whether that goes.
func awaitReadPastEnd(theirs, ours *os.File) {
	_, _ = ours.Write([]byte{0})
	for fd := int32(theirs.Fd()); ; time.Sleep(20 * time.Millisecond) {
		if unread, err := unix.Poll([]unix.PollFd{{Fd: fd, Events: unix.POLLIN}}, 0); unread == 0 && err == nil {
			return
		}
	}
}

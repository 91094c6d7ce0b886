package proc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// The least and the most that a pipe holds.
const (
	minPipeBytes = 512
	maxPipeBytes = 1 << 20
)

// An Output says where one of a child's two streams goes.
type Output struct {
	Show   *Sink  // nil if it is not shown
	Prefix string // for each line that is shown
	// Copies get it too, and must neither block nor fail. Those that are an
	// io.Closer are closed with the child.
	Copies []io.Writer
	// Terminal gives the child a terminal if Show is one, even though it is copied.
	Terminal bool
	// Held, if set, takes all that would be copied until [Supervisor.Redirect], which passes it on.
	Held *Tail
}

// pipes copies a child's input and output. Unlike the copying of os/exec, it waits
// neither for a daemon that has inherited a pipe, nor for a slow reader.
type pipes struct {
	theirs  []*os.File
	ours    []*os.File // closed once the streams have ended
	streams []*stream
	// stopping ends when the child has exited, or it or its launcher is told to stop.
	stopping context.Context
	hurry    context.CancelFunc
}

func (p *pipes) attach(cmd *exec.Cmd, c Command) error {
	var errs [3]error
	cmd.Stdin, errs[0] = p.input(c.Stdin)
	cmd.Stdout, errs[1] = p.output(c.Stdout)
	cmd.Stderr, errs[2] = p.output(c.Stderr)
	cmd.ExtraFiles, p.theirs = c.ExtraFiles, append(p.theirs, c.ExtraFiles...)
	return cmp.Or(errs[:]...)
}

func (p *pipes) input(from io.Reader) (io.Reader, error) {
	if _, isFile := from.(*os.File); isFile || from == nil {
		return from, nil
	}
	data, inMemory := from.(*bytes.Reader)
	fits, newPipe := inMemory && data.Len() <= minPipeBytes, os.Pipe
	if fits {
		newPipe = blockingPipe
	}
	r, w, err := newPipe()
	if err != nil {
		return nil, err
	}
	p.theirs, p.ours = append(p.theirs, r), append(p.ours, w)
	feed := func() {
		defer w.Close()
		_, _ = io.Copy(w, from) // a child need not read its input
	}
	if fits {
		feed()
	} else {
		go feed()
	}
	return r, nil
}

func (p *pipes) output(o Output) (io.Writer, error) {
	switch {
	case o.Show == nil && len(o.Copies) == 0:
		return nil, nil
	case o.Prefix == "" && len(o.Copies) == 0:
		return o.Show.file, nil
	}
	s := &stream{show: o.Show, terminal: o.Terminal && isTerminal(o.Show.file), ended: make(chan struct{})}
	s.redirect(o)
	theirs, err := s.open()
	if err != nil {
		CloseAll(s.closers)
		return nil, err
	}
	p.theirs, p.streams = append(p.theirs, theirs), append(p.streams, s)
	go s.copy(p.stopping.Done())
	return theirs, nil
}

// drain copies the output that has been written so far.
func (p *pipes) drain() {
	for _, s := range p.streams {
		s.drain()
	}
}

// areOpen reports whether more output may come.
func (p *pipes) areOpen() bool {
	return slices.ContainsFunc(p.streams, func(s *stream) bool { return !s.atEOF.Load() })
}

// finish copies the output that has been written so far, and no more.
func (p *pipes) finish() {
	p.hurry()
	p.drain()
	for _, s := range p.streams {
		s.close()
	}
	CloseAll(p.ours)
}

// CloseAll closes each, whatever the errors.
func CloseAll[C io.Closer](all []C) {
	for _, c := range all {
		c.Close()
	}
}

// A stream copies from the launcher's end of a pipe or a terminal.
type stream struct {
	to       io.Writer
	closers  []io.Closer // those of its writers that are
	show     *Sink       // whose reader sets the pace
	terminal bool
	held     *Tail

	from  *os.File // does not block
	raw   syscall.RawConn
	ended chan struct{}
	atEOF atomic.Bool

	mu sync.Mutex // makes a read and its write one step
}

// redirect closes the stream's writers, and takes those of o.
func (s *stream) redirect(o Output) {
	to := slices.Clone(o.Copies)
	switch {
	case o.Held != nil:
		to = []io.Writer{o.Held}
	case o.Show != nil && o.Prefix != "":
		to = append(to, newPrefixer(o.Show, o.Prefix))
	case o.Show != nil:
		to = append(to, o.Show)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	CloseAll(s.closers)
	s.to, s.closers = io.MultiWriter(to...), nil
	if s.held != nil && s.held.Text() != "" {
		_, _ = io.WriteString(s.to, s.held.Text())
	}
	s.held = o.Held
	for _, w := range to {
		if closer, ok := w.(io.Closer); ok {
			s.closers = append(s.closers, closer)
		}
	}
	if Closed(s.ended) {
		CloseAll(s.closers)
		s.closers = nil
	}
}

// buffers spares a short child the cost of new ones.
var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// open returns the child's end.
func (s *stream) open() (theirs *os.File, err error) {
	if s.terminal {
		s.from, theirs, err = openTerminal(s.show.file)
	} else {
		s.from, theirs, err = outputPipe()
	}
	if err != nil {
		return nil, err
	}
	s.raw, _ = s.from.SyscallConn() // fails only for a nil file
	return theirs, nil
}

func (s *stream) copy(stopping <-chan struct{}) {
	for n := 1; n > 0; {
		if s.show != nil && !s.show.awaitBacklog(maxBacklogBytes, stopping) {
			s.show.awaitBacklog(maxUnreadBytes, s.ended)
		}
		if s.raw.Read(func(fd uintptr) (done bool) {
			var err error
			n, err = s.copyOnce(fd)
			return !errors.Is(err, syscall.EAGAIN)
		}) != nil {
			return
		}
	}
}

// drain copies what the pipe holds now, however far behind the reader is.
func (s *stream) drain() {
	_ = s.raw.Control(func(fd uintptr) { // fails once it is closed
		for n, total := 1, 0; n > 0 && total < maxPipeBytes; total += n {
			n, _ = s.copyOnce(fd)
		}
	})
}

func (s *stream) copyOnce(fd uintptr) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if Closed(s.ended) || s.atEOF.Load() {
		return 0, io.EOF
	}
	buf := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buf)
	n, err := syscall.Read(int(fd), buf[:])
	if n > 0 {
		_, _ = s.to.Write(buf[:n])
	}
	s.atEOF.Store(n == 0)
	return n, err
}

func (s *stream) close() {
	s.mu.Lock()
	close(s.ended)
	s.mu.Unlock()
	s.from.Close()
	s.redirect(Output{})
}

// PipeTo returns a file whose output is copied to w. finish copies what has been
// written so far and closes the file, with no wait for a daemon that has inherited it.
func PipeTo(w io.Writer) (file *os.File, finish func(), err error) {
	s := &stream{to: w, ended: make(chan struct{})}
	if file, err = s.open(); err != nil {
		return nil, nil, err
	}
	go s.copy(nil)
	return file, func() {
		file.Close()
		s.drain()
		s.close()
	}, nil
}

package launch

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// maxPipeBytes is the most that a pipe holds.
const maxPipeBytes = 1 << 20

// pipes copies a child's input and output. Unlike the copying of os/exec, it
// neither waits for a daemon that has inherited a pipe, nor drops what a slow
// writer has yet to take.
type pipes struct {
	theirs, ours []*os.File
	copying      sync.WaitGroup
}

func (p *pipes) attach(cmd *exec.Cmd, c command) error {
	var errs [3]error
	cmd.Stdin, errs[0] = p.input(c.stdin)
	cmd.Stdout, errs[1] = p.output(c.stdout)
	cmd.Stderr, errs[2] = p.output(c.stderr)
	return cmp.Or(errs[:]...)
}

func (p *pipes) input(from io.Reader) (io.Reader, error) {
	if _, isFile := from.(*os.File); isFile || from == nil {
		return from, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.theirs, p.ours = append(p.theirs, r), append(p.ours, w)
	p.copying.Go(func() {
		defer w.Close()
		_, _ = io.Copy(w, from) // a child need not read its input
	})
	return r, nil
}

func (p *pipes) output(to io.Writer) (io.Writer, error) {
	if _, isFile := to.(*os.File); isFile || to == nil {
		return to, nil
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.theirs, p.ours = append(p.theirs, w), append(p.ours, r)
	p.copying.Go(func() {
		defer r.Close()
		if _, err := io.Copy(to, r); errors.Is(err, os.ErrDeadlineExceeded) {
			_, _ = io.CopyN(to, buffered{r}, maxPipeBytes)
		}
	})
	return w, nil
}

// started closes the launcher's copies of the child's ends.
func (p *pipes) started() {
	for _, f := range p.theirs {
		f.Close()
	}
}

// finish copies the output that has been written so far, and no more.
func (p *pipes) finish() {
	for _, f := range p.ours {
		_ = f.SetDeadline(time.Now()) // fails if the copy has ended
	}
	p.copying.Wait()
}

// buffered reads what a non-blocking pipe holds now.
type buffered struct{ pipe *os.File }

func (b buffered) Read(p []byte) (n int, err error) {
	raw, err := b.pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	if raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) }) != nil || n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

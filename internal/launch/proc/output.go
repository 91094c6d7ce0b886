package proc

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

// Closed reports whether c is closed, and does not wait.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A Tail keeps the end of its output.
type Tail struct {
	Limit int

	mu   sync.Mutex
	data []byte
	cut  bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	if extra := len(t.data) - t.Limit; extra > 0 {
		t.data, t.cut = append(t.data[:0], t.data[extra:]...), true
	}
	return len(p), nil
}

// Text returns the end as valid UTF-8, within the limit.
func (t *Tail) Text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(string(t.data), "?")
}

// String returns the end as part of a message.
func (t *Tail) String() string {
	text := strings.TrimSpace(t.Text())
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cut {
		return "..." + text
	}
	return text
}

// maxLineBytes is where a prefixer breaks a line that has no end in sight.
const maxLineBytes = 64 << 10

// A prefixer starts each line with a prefix. A carriage return ends a line too,
// so that a progress bar shows as it moves.
type prefixer struct {
	to      io.Writer
	prefix  string
	partial []byte
	afterCR bool
}

// Write passes on whole lines only, so that those of several children stay apart.
func (p *prefixer) Write(data []byte) (int, error) {
	var out []byte
	for _, b := range data {
		if b == '\n' && p.afterCR {
			out, p.afterCR = append(out, b), false
			continue
		}
		p.partial, p.afterCR = append(p.partial, b), b == '\r'
		if len(p.partial) == maxLineBytes && b != '\n' && b != '\r' {
			p.partial = append(p.partial, '\n')
		}
		if p.afterCR || bytes.HasSuffix(p.partial, []byte("\n")) {
			out, p.partial = append(append(out, p.prefix...), p.partial...), p.partial[:0]
		}
	}
	if len(out) > 0 {
		_, _ = p.to.Write(out)
	}
	return len(data), nil
}

// Close ends a last line that has no end.
func (p *prefixer) Close() (err error) {
	if len(p.partial) > 0 {
		_, err = p.Write([]byte("\n"))
	}
	return err
}

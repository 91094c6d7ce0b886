package proc

import (
	"bytes"
	"slices"
	"sync"
	"time"
)

const (
	// An unended line is passed on after this long, as it may be a prompt, or at this length.
	linePatience = 250 * time.Millisecond
	maxLineBytes = 1 << 20
	// blockBytes divides the size of every buffer that is written because it is full.
	blockBytes = 1 << 10
)

// Lines passes output on in whole lines, so that those of several writers stay apart.
// A carriage return ends a line too, so that a progress bar shows as it moves.
type Lines struct {
	pass func([]byte)
	// behind reports that the rest of a line may be waiting for the reader.
	behind func() bool

	mu      sync.Mutex
	unended []byte
	timer   *time.Timer // set while an unended line is due to be passed on
}

// NewLines returns a writer that calls pass, one call at a time, with a slice that pass may keep.
func NewLines(pass func([]byte)) *Lines {
	return &Lines{pass: pass, behind: func() bool { return false }}
}

func (l *Lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	end := bytes.LastIndexAny(p, "\r\n") + 1
	if len(l.unended)+len(p) >= maxLineBytes {
		end = len(p)
	}
	if end > 0 {
		l.flush(p[:end])
	}
	// C's stdio cuts its blocks in mid-line, and the next may be long in coming.
	if l.unended = append(l.unended, p[end:]...); len(l.unended) > 0 && l.timer == nil && len(p)%blockBytes != 0 {
		l.flushSoon()
	}
	return len(p), nil
}

func (l *Lines) flushSoon() {
	var timer *time.Timer
	timer = time.AfterFunc(linePatience, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		switch {
		case l.timer != timer: // its line has ended meanwhile
		case l.behind():
			l.flushSoon()
		default:
			l.flush(nil)
		}
	})
	l.timer = timer
}

// Close passes on a last line that has no end.
func (l *Lines) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush(nil)
	return nil
}

func (l *Lines) flush(end []byte) {
	if l.timer != nil {
		l.timer.Stop()
	}
	if len(l.unended)+len(end) > 0 {
		l.pass(slices.Concat(l.unended, end))
	}
	l.unended, l.timer = nil, nil
}

// A prefixer starts each line with a prefix. If another writer comes in the middle of
// a line, the sink ends that, and the rest gets the prefix again.
type prefixer struct {
	*Lines
	to     *Sink
	prefix string
	last   byte // that it has shown
}

func newPrefixer(to *Sink, prefix string) *prefixer {
	p := &prefixer{to: to, prefix: prefix, last: '\n'}
	p.Lines = &Lines{pass: p.show, behind: to.Behind}
	return p
}

func (p *prefixer) show(text []byte) {
	p.to.mu.Lock()
	defer p.to.mu.Unlock()
	if p.midLine() && p.to.unended != p {
		p.last, text = '\n', bytes.TrimPrefix(text, []byte("\n"))
	}
	var out []byte
	for _, b := range text {
		if p.last == '\n' || p.last == '\r' && b != '\n' {
			out = append(out, p.prefix...)
		}
		out, p.last = append(out, b), b
	}
	if len(out) > 0 {
		p.to.addLocked(chunk{data: out, from: p})
	}
}

func (p *prefixer) midLine() bool { return p.last != '\n' && p.last != '\r' }

// Close ends a last line that has no end.
func (p *prefixer) Close() error {
	if p.Lines.Close(); p.midLine() {
		p.show([]byte("\n"))
	}
	return nil
}

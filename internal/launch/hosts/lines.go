package hosts

import (
	"bytes"
	"slices"
	"sync"
	"time"
)

const (
	// An unfinished line is passed on after this long, as it may be a prompt, or at this length.
	linePatience     = 500 * time.Millisecond
	maxUnendedLength = 1 << 20
)

// A lineBuffer passes output on in whole lines, so that those of several hosts stay apart.
// A carriage return ends a line too, so that a progress bar shows as it moves.
type lineBuffer struct {
	pass func([]byte)

	mu      sync.Mutex
	unended []byte
	timer   *time.Timer // set while there is an unfinished line
}

func (b *lineBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	end := bytes.LastIndexAny(p, "\r\n") + 1
	if len(b.unended)+len(p) >= maxUnendedLength {
		end = len(p)
	}
	if end > 0 {
		b.flushWith(p[:end])
	}
	if b.unended = append(b.unended, p[end:]...); len(b.unended) > 0 && b.timer == nil {
		var timer *time.Timer
		timer = time.AfterFunc(linePatience, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			if b.timer == timer { // or else its line has ended meanwhile
				b.flushWith(nil)
			}
		})
		b.timer = timer
	}
	return len(p), nil
}

func (b *lineBuffer) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.flushWith(nil)
}

func (b *lineBuffer) flushWith(end []byte) {
	if b.timer != nil {
		b.timer.Stop()
	}
	if len(b.unended)+len(end) > 0 {
		b.pass(slices.Concat(b.unended, end))
	}
	b.unended, b.timer = nil, nil
}

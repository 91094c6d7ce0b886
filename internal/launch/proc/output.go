package proc

import (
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

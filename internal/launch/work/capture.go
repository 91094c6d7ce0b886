package work

import "github.com/nsd/nsd/internal/launch/proc"

// A capture keeps output up to a limit, and then drops it all.
type capture struct {
	limit    int
	data     []byte
	overflow chan struct{} // closed once the limit is passed
}

func newCapture(limit int) *capture { return &capture{limit: limit, overflow: make(chan struct{})} }

func (c *capture) Write(p []byte) (int, error) {
	switch {
	case c.overflowed():
	case len(c.data)+len(p) > c.limit:
		c.data = nil
		close(c.overflow)
	default:
		c.data = append(c.data, p...)
	}
	return len(p), nil
}

func (c *capture) overflowed() bool { return proc.Closed(c.overflow) }

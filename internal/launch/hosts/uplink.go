package hosts

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/internal/launch/proc"
)

// An uplink sends a host's reports to a starter that may die, hang or be cut off.
type uplink struct {
	queue   chan report
	ended   chan struct{} // closed once the last report is written
	hungUp  chan struct{} // closed once the starter has
	heard   atomic.Pointer[time.Time]
	dropped atomic.Bool // some of the children's output
}

func newUplink(w io.Writer) *uplink {
	u := &uplink{queue: make(chan report, 64), ended: make(chan struct{}), hungUp: make(chan struct{})}
	u.heard.Store(new(time.Now()))
	go func() {
		defer close(u.ended)
		encode := newEncoder(w)
		for r := range u.queue {
			if _ = encode(r); r.End != nil { // after an error the starter has gone, and the job goes on
				return
			}
		}
	}()
	return u
}

// heartbeat notes that the starter lives, and answers unless reports are on their way.
func (u *uplink) heartbeat() {
	u.heard.Store(new(time.Now()))
	select {
	case u.queue <- report{}:
	default:
	}
}

// hangUp notes that the starter has gone, and will not be back.
func (u *uplink) hangUp() {
	u.heard.Store(new(time.Time))
	close(u.hungUp)
}

func (u *uplink) hasHungUp() bool { return proc.Closed(u.hungUp) }

// finish returns when the last report is written.
func (u *uplink) finish(last report) {
	u.queue <- last
	<-u.ended
}

func (u *uplink) silence() time.Duration { return time.Since(*u.heard.Load()) }

// sendOutput waits for a starter that is slow, and drops what a silent one has no room for.
func (u *uplink) sendOutput(r report) {
	for {
		select {
		case u.queue <- r:
			return
		default:
		}
		patience := maxSilence - u.silence()
		if patience <= 0 {
			u.dropped.CompareAndSwap(false, r.Notes == nil)
			return
		}
		select {
		case u.queue <- r:
			return
		case <-time.After(patience):
		}
	}
}

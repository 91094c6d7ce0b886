package hosts

import (
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestOutputWaitsForASlowStarterButNotForASilentOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starter, host := io.Pipe()
		u, sent := newUplink(host), make(chan struct{})
		go func() {
			defer close(sent)
			for range 100 {
				u.sendOutput(report{Stdout: []byte("line\n")})
			}
		}()
		for range 10 * maxMissed {
			time.Sleep(heartbeatInterval)
			u.heartbeat()
		}
		select {
		case <-sent:
			t.Fatal("output was dropped while the starter lived")
		default:
		}

		if <-sent; !u.dropped.Load() {
			t.Fatal("the loss of output went unnoticed")
		}
		starter.Close()
		u.queue <- report{End: &end{}}
	})
}

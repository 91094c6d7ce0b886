package hosts

import (
	"bufio"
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
		for range 10 * maxMissedHeartbeats {
			time.Sleep(heartbeatInterval)
			u.heartbeat()
		}
		select {
		case <-sent:
			t.Fatal("output was dropped while the starter lived")
		default:
		}

		<-sent
		notes := make(chan string)
		go func() {
			var text string
			for decode, r := newDecoder(bufio.NewReader(starter)), new(report); decode(r) == nil && !r.Ended; r = new(report) {
				text += string(r.Notes)
			}
			notes <- text
		}()
		synctest.Wait()
		u.heartbeat()
		u.heartbeat()
		u.queue <- report{Ended: true}
		if got := <-notes; got != "output was dropped while this command was suspended or cut off\n" {
			t.Fatalf("the starter that came back was told %q", got)
		}
	})
}

package hosts

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/internal/launch/proc"
)

// A link is the starter's end of the connection to one host.
type link struct {
	host    Host
	dialer  *dialer
	console *proc.Console
	events  chan<- event

	orders    chan order
	tookInput chan struct{}
	hasInput  atomic.Bool // standard input is for this host, and is not empty
	hangUp    context.CancelFunc
	closed    chan struct{}
	// missed counts the heartbeats for which the link has waited for a report.
	missed atomic.Int32

	// These may be read once the link is closed.
	end end
	err error // nil if the launcher has succeeded
}

// An event is a host's answer or, with none, the end of its link.
type event struct {
	*link
	answer *answer
}

// A lostError says that a launcher has not told how it ended.
type lostError struct{ error }

// run keeps the link until the launcher has ended, or until hangUp.
func (l *link) run(ctx context.Context, s setup) {
	defer func() { l.events <- event{link: l} }()
	defer close(l.closed)
	defer l.hangUp()
	complaints := proc.NewLines(l.relayNotes)
	defer complaints.Close()
	c, err := l.dialer.dial(ctx, l.host, complaints)
	if err != nil {
		l.err = err
		return
	}
	go l.write(ctx, c.stdin, s)
	last := l.read(c.stdout)
	switch how := c.close(); {
	case last == nil:
		l.err = lostError{fmt.Errorf("the launcher or its connection was lost: %s", how)}
	case last.Err != nil:
		l.end, l.err = *last, last.Err
	default:
		l.end = *last
	}
}

// write sends the setup, and then orders and heartbeats. Why a write failed shows in how the connection ends.
func (l *link) write(ctx context.Context, stdin io.WriteCloser, s setup) {
	defer stdin.Close()
	encode := newEncoder(stdin)
	_ = encode(s)
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for ctx.Err() == nil || len(l.orders) > 0 {
		select {
		case o := <-l.orders:
			_ = encode(o)
		case <-heartbeat.C:
			_ = encode(order{})
		case <-ctx.Done():
		}
	}
}

// send drops an order for a host that has stopped reading them.
func (l *link) send(o order) {
	select {
	case l.orders <- o:
	default:
	}
}

const maxMissed = int32(maxSilence / heartbeatInterval)

// countSilence is called at the pace of heartbeats, and reports whether the host has gone silent.
func (l *link) countSilence() (silent bool) {
	missed := l.missed.Add(1)
	if missed == maxMissed+1 {
		l.console.Notef("%s: no answer for %v; the host or the way to it may be down", l.host.Name, maxSilence)
	}
	return missed > maxMissed
}

// read relays reports, and returns the last, or nil if they break off.
func (l *link) read(stdout *bufio.Reader) *end {
	for decode := newDecoder(stdout); ; {
		var r report
		if l.missed.Store(0); decode(&r) != nil {
			return nil
		}
		if l.missed.Swap(math.MinInt32) > maxMissed { // to wait for the reader of the output is no silence of the host's
			l.console.Notef("%s: it answers again", l.host.Name)
		}
		l.show(l.console.Stdout, r.Stdout)
		l.show(l.console.Stderr, r.Stderr)
		l.relayNotes(r.Notes)
		switch {
		case r.End != nil:
			l.send(order{Dismiss: true})
			return r.End
		case r.Answer != nil:
			l.events <- event{l, r.Answer}
		case r.TookInput:
			l.tookInput <- struct{}{}
		}
	}
}

func (l *link) show(to *proc.Sink, output []byte) {
	if len(output) > 0 {
		_, _ = to.Write(output) // the console deals with errors
		to.AwaitReader(l.closed)
	}
}

// relayNotes shows lines of the launcher or the remote shell under the host's name.
func (l *link) relayNotes(text []byte) {
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			l.console.Notef("%s: %s", l.host.Name, bytes.TrimPrefix(line, []byte("nsd: ")))
		}
	}
}

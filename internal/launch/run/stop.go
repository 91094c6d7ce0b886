package run

import (
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsd/nsd/internal/launch/proc"
)

// stop sends sig, and KILL after the grace. It does not wait.
func (g *Generation) stop(sig syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopLocked(sig, g.Spec.Grace)
}

func (g *Generation) stopLocked(sig syscall.Signal, grace time.Duration) {
	g.stopping = true
	g.markStopped()
	for _, c := range g.children {
		c.Stop(sig, grace)
	}
	if g.slowStop != nil {
		g.slowStop.Stop()
	}
	g.slowStop = time.AfterFunc(firstStopNote, func() { g.noteSlowStop(sig, grace) })
}

// firstStopNote is how long children may take to stop before the user is told.
const firstStopNote = 500 * time.Millisecond

func (g *Generation) noteSlowStop(sig syscall.Signal, grace time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var left []string
	for _, c := range g.children {
		if !proc.Closed(c.Gone) {
			left = append(left, c.process.title())
		}
	}
	if len(left) == 0 || sig == syscall.SIGKILL {
		return
	}
	who, hint := left[0], ""
	if len(left) > 1 {
		who += fmt.Sprintf(" and %d more", len(left)-1)
	}
	if sig == syscall.SIGINT {
		hint = "; press Ctrl-C again to kill"
	}
	g.Notef("waiting up to %v for %s to exit after %s%s", grace, who, unix.SignalName(sig), hint)
}

// stopAndWait stops the children that still run, unless they are stopping, and waits until all are gone.
func (g *Generation) stopAndWait() {
	grace := g.Spec.Grace
	if g.job.failedSince(g.Job) {
		grace = g.Spec.FailureGrace
	}
	g.mu.Lock()
	if !g.stopping && !proc.Closed(g.succeeded) {
		g.stopLocked(syscall.SIGTERM, grace)
	}
	g.mu.Unlock()
	g.running.Wait()
}

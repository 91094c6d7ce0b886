package proc

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// SetDeadline has the guardian act at t as if this process had been killed, even if it is
// suspended then. It replaces the last, and reports false if the guardian has acted or is gone.
func (s *Supervisor) SetDeadline(t time.Time) bool {
	now := systemClock() // before the other clock, so that a pause between them errs early
	return s.guardian.send(instruction{Deadline: max(now+time.Until(t), 1)}) == nil
}

// systemClock is a monotonic clock that all processes share.
func systemClock() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every system has that one
	return time.Duration(now.Nano())
}

// awaitInput reports whether fd can be read before the system's clock is at deadline.
func awaitInput(fd int, deadline time.Duration) bool {
	for {
		left := min(max(deadline-systemClock(), 0), time.Hour)
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(left.Milliseconds()))
		if !errors.Is(err, unix.EINTR) && (ready != 0 || left < time.Hour) {
			return ready > 0
		}
	}
}

// AwaitDeath returns when the child is gone, and the kernel has ended all that it left behind.
func (c *Child) AwaitDeath() {
	<-c.Gone
	killSession(c.pid)
}

package proc

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// reapOrphans does an init's duty, if orphans come to this process: it is a
// container's first, or a subreaper. They would stay zombies otherwise.
func (s *Supervisor) reapOrphans() (release func()) {
	var subreaper int32
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_CHILD_SUBREAPER, uintptr(unsafe.Pointer(&subreaper)), 0)
	if os.Getpid() != 1 && subreaper == 0 {
		return func() {}
	}
	return onSignals([]os.Signal{syscall.SIGCHLD}, func(syscall.Signal) {
		for pid := nextZombie(); pid != 0; pid = nextZombie() {
			if s.waitsFor(pid) {
				time.Sleep(time.Millisecond) // it hides the others until its own waiter has run
			} else {
				_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
			}
		}
	})
}

// nextZombie returns a child that has exited, or 0, and leaves it to be waited for.
func nextZombie() int {
	var info unix.Siginfo
	if unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return 0
	}
	// unix.Siginfo hides si_pid, the start of a union that is aligned as a pointer.
	type withPid struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	}
	return int((*withPid)(unsafe.Pointer(&info)).pid)
}

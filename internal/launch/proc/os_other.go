//go:build !linux

package proc

import (
	"os"
	"os/exec"
	"syscall"
)

const fionread = 0x4004667f // as on macOS and the BSDs

func childAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// startOn is never given CPUs here.
func startOn(_ []int, cmd *exec.Cmd) error { return cmd.Start() }

func executable() (string, error) { return os.Executable() }

// liveGroups knows only of the group that the session began with.
func liveGroups(session int) []int {
	if syscall.Kill(-session, 0) != nil {
		return nil
	}
	return []int{session}
}

// reapOrphans has nothing to do, as only Linux has containers.
func (*Supervisor) reapOrphans() (release func()) { return func() {} }

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

// abortForStacks cannot tell which processes are Python's. Core files are off by default here.
func abortForStacks(session int) []int {
	signalSession(session, syscall.SIGABRT)
	return []int{session}
}

func watchReads(*os.File) (accessed func() bool, watched bool) {
	return func() bool { return false }, false
}

func blockingPipe() (r, w *os.File, err error) { return os.Pipe() }

func outputPipe() (r, w *os.File, err error) { return os.Pipe() }

func awaitExit(int) {}

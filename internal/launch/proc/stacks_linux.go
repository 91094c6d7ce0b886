package proc

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// abortForStacks sends SIGABRT to the processes of a session that catch it, as Python's
// fault handler does, and returns them. The others keep their grace.
func abortForStacks(session int) (pids []int) {
	catchers := map[int]int{} // their parents
	for _, pid := range liveProcesses(session) {
		if parent, catches := catchesAbort(pid); catches {
			catchers[pid] = parent
		}
	}
	for pid, parent := range catchers {
		// The stacks of a DataLoader's workers would push their rank's out of the output.
		if _, both := catchers[parent]; !both || programOf(parent) != programOf(pid) {
			pids = append(pids, pid)
		}
	}
	for _, pid := range pids {
		// Unlike 0, a limit of 1 also keeps a core from a crash reporter. It fails if the limit is 0.
		_ = unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{Cur: 1, Max: 1}, nil)
		_ = syscall.Kill(pid, syscall.SIGABRT)
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	return pids
}

var parentAndHandlers = regexp.MustCompile(`(?ms)^PPid:\s*(\d+)$.*^SigCgt:\s*([0-9a-f]+)$`)

func catchesAbort(pid int) (parent int, catches bool) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	fields := parentAndHandlers.FindStringSubmatch(string(status))
	if fields == nil { // it has gone
		return 0, false
	}
	parent, _ = strconv.Atoi(fields[1])
	caught, _ := strconv.ParseUint(fields[2], 16, 64)
	return parent, caught&(1<<(syscall.SIGABRT-1)) != 0
}

func programOf(pid int) string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	return path
}

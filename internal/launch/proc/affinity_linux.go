package proc

import (
	"fmt"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// startOn starts a process on some CPUs, or on any if there are none. It inherits them from the
// thread that forks, so that it is bound before it has a thread or a page of its own.
func startOn(cpus []int, cmd *exec.Cmd) error {
	if len(cpus) == 0 {
		return cmd.Start()
	}
	var own, theirs unix.CPUSet
	for _, id := range cpus {
		theirs.Set(id)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := unix.SchedGetaffinity(0, &own)
	if err == nil {
		err = unix.SchedSetaffinity(0, &theirs)
	}
	if err != nil {
		return fmt.Errorf("it cannot be bound to the CPUs %v: %v", cpus, err) //nolint:errorlint // startError would keep only the errno
	}
	defer unix.SchedSetaffinity(0, &own) //nolint:errcheck // it had them a moment ago
	return cmd.Start()
}

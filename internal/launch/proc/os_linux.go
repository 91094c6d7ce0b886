package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const fionread = unix.TIOCINQ

// childAttr adds a parent-death signal, for the moment before the guardian hears
// of a child. It follows the thread that forked, and nsd ends no thread.
func childAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// blockingPipe is [os.Pipe] without the dozen system calls that put both ends in the runtime's poller and take them out.
func blockingPipe() (r, w *os.File, err error) { return pipeWith(0) }

// outputPipe returns a pipe whose reader alone is in the poller.
func outputPipe() (r, w *os.File, err error) { return pipeWith(unix.O_NONBLOCK) }

func pipeWith(readerFlags int) (r, w *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, err
	}
	if readerFlags != 0 {
		_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETFL, readerFlags) // cannot fail on a new pipe
	}
	return os.NewFile(uintptr(ends[0]), "|0"), os.NewFile(uintptr(ends[1]), "|1"), nil
}

// awaitExit waits for a child in the runtime's poller, where the kernel allows, and leaves it to be reaped.
// A wait in a system call takes a thread for each child, and keeps a core from other goroutines until the runtime notices.
func awaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return
	}
	process := os.NewFile(uintptr(fd), "pidfd")
	defer process.Close()
	raw, _ := process.SyscallConn() // fails only for a nil file
	_ = raw.Read(func(fd uintptr) (exited bool) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready != 0
	})
}

// executable works even after an upgrade has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

// liveGroups returns the process groups in a session: timeout(1), for one, makes its own.
func liveGroups(session int) (groups []int) {
	for _, pid := range liveProcesses(session) {
		if group, err := unix.Getpgid(pid); err == nil && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups
}

// liveProcesses leaves out zombies, as a container's init may never reap them.
func liveProcesses(session int) (pids []int) {
	if isUnused(session) {
		return nil
	}
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(-1)
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		if sid, err := unix.Getsid(pid); err == nil && sid == session && alive(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// isUnused reports that no process has id as its own ID, its group's or its session's, which
// spares most children a scan of /proc. F_SETOWN is the one call that asks just that, and
// has no other effect on a file without O_ASYNC.
func isUnused(id int) bool {
	_, err := unix.FcntlInt(spareFile().Fd(), unix.F_SETOWN, id)
	return errors.Is(err, unix.ESRCH) && errors.Is(unix.Kill(-id, 0), unix.ESRCH) // an emulated kernel may look only for a process
}

var spareFile = sync.OnceValue(func() *os.File {
	file, _ := os.Open(os.DevNull) // without it, /proc is scanned
	return file
})

func alive(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The state follows the program's name, which may hold anything.
	return err == nil && !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}

// watchReads asks the kernel to note any process's reads of a file, for as long as this one lives.
func watchReads(file *os.File) (accessed func() bool, watched bool) {
	events, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	raw, _ := file.SyscallConn() // fails only for a nil file
	_ = raw.Control(func(fd uintptr) {
		if err == nil {
			_, err = unix.InotifyAddWatch(events, fmt.Sprint("/proc/self/fd/", fd), unix.IN_ACCESS|unix.IN_ONESHOT)
		}
	})
	return func() bool {
		queued, _ := unix.IoctlGetInt(events, fionread)
		return queued > 0
	}, err == nil
}

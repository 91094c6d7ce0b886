package proc

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

var errInputGone = errors.New("standard input is a pipe that an earlier generation has read to its end, " +
	"so this one would read nothing; give it a file, as with <FILE")

// An Input is the launcher's standard input, which the children of every generation share.
type Input struct {
	File *os.File

	start   int64 // the offset in a file at which the first generation began
	starts  int
	hadData bool // a pipe had, when a generation began
}

// Rewind lets a generation read what the first one did. That cannot be done for a pipe: to
// record it the launcher would have to read it, and so take input that may be meant for a
// later command. It returns an error if the input is known to be used up. Otherwise it only
// warns, once, since ssh and srun give a pipe to programs that never read it.
func (in *Input) Rewind(notef func(string, ...any)) error {
	info, err := in.File.Stat()
	switch in.starts++; {
	case err != nil:
	case info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0:
		hasData, ended := pipeState(in.File)
		if in.hadData && ended {
			return errInputGone
		}
		if in.hadData = in.hadData || hasData; in.starts == 2 {
			notef("standard input is a pipe: what earlier generations read of it is gone; a file would be read again")
		}
	case !info.Mode().IsRegular():
	case in.starts == 1:
		in.start, _ = in.File.Seek(0, io.SeekCurrent) // no seek fails in a regular file
	default:
		_, _ = in.File.Seek(in.start, io.SeekStart)
	}
	return nil
}

// pipeState looks at a pipe, and reads nothing. One that has ended is empty and has no writer.
func pipeState(pipe *os.File) (hasData, ended bool) {
	raw, _ := pipe.SyscallConn() // fails only for a nil file
	_ = raw.Control(func(fd uintptr) {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); ready > 0 {
			unread, err := unix.IoctlGetInt(int(fd), fionread)
			hasData, ended = unread > 0, unread == 0 && err == nil
		}
	})
	return hasData, ended
}

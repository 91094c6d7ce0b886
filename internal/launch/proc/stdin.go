package proc

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

var errInputGone = errors.New("standard input is a pipe that an earlier generation has read from, " +
	"so this one would miss that part; give it a file, as with <FILE")

// An Input is the launcher's standard input, which the children of every generation share.
type Input struct {
	File *os.File

	begun   bool
	start   int64       // the offset in a file at which the first generation began
	wasRead func() bool // for a pipe
}

// Rewind lets a generation read what the first one did. That cannot be done for a pipe: to record
// it the launcher would have to read it, and so take input that may be meant for a later command.
// A pipe is thus an error once it has been read. ssh and srun give one to programs that never do.
func (in *Input) Rewind() error {
	first := !in.begun
	in.begun = true
	switch info, err := in.File.Stat(); {
	case err != nil:
	case info.Mode().IsRegular() && first:
		in.start, _ = in.File.Seek(0, io.SeekCurrent) // no seek fails in a regular file
	case info.Mode().IsRegular():
		_, _ = in.File.Seek(in.start, io.SeekStart)
	case info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0:
	case first:
		in.wasRead = noticeReads(in.File)
	case in.wasRead():
		return errInputGone
	}
	return nil
}

// IsUnreadPipe reports whether the input is a pipe that holds data.
func (in *Input) IsUnreadPipe() bool {
	info, err := in.File.Stat()
	unread, _ := pipeState(in.File)
	return err == nil && info.Mode()&os.ModeNamedPipe != 0 && unread > 0
}

// noticeReads returns a function that reports whether the pipe has been read since. Where the
// system does not tell, a pipe that is seen to hold data counts as read, unless that is provably all there.
func noticeReads(pipe *os.File) func() bool {
	before, noWriter := pipeState(pipe)
	accessed, watched := watchReads(pipe)
	return func() bool {
		now, _ := pipeState(pipe)
		if watched || noWriter {
			return now < before || accessed()
		}
		return now+before > 0
	}
}

// pipeState looks at a pipe, and reads nothing.
func pipeState(pipe *os.File) (unread int, noWriter bool) {
	raw, _ := pipe.SyscallConn() // fails only for a nil file
	_ = raw.Control(func(fd uintptr) {
		poll := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, _ = unix.Poll(poll, 0)
		unread, _ = unix.IoctlGetInt(int(fd), fionread)
		noWriter = poll[0].Revents&unix.POLLHUP != 0
	})
	return unread, noWriter
}

package proc

import (
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// openTerminal makes a terminal of the same size as shown. It is raw, since shown
// will treat the line ends. The launcher's end does not block.
func openTerminal(shown *os.File) (ours, theirs *os.File, err error) {
	blocking, theirs, err := pty.Open()
	if err != nil {
		return os.Pipe() // a container may have no terminals to give
	}
	defer blocking.Close()
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	// These fail only on what is no terminal.
	_ = pty.InheritSize(shown, theirs)
	_, _ = term.MakeRaw(int(theirs.Fd()))
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "terminal"), theirs, nil
}

// resize gives a child's terminals the size of those that they are shown on.
func (p *pipes) resize() {
	for _, s := range p.streams {
		if !s.terminal {
			continue
		}
		if size, err := unix.IoctlGetWinsize(int(s.show.file.Fd()), unix.TIOCGWINSZ); err == nil {
			_ = s.raw.Control(func(fd uintptr) { _ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
		}
	}
}

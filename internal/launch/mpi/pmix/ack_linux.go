package pmix

import (
	"net"

	"golang.org/x/sys/unix"
)

// acknowledgeAtOnce spares a rank the 40 ms for which its next request would wait after one that has no answer.
func acknowledgeAtOnce(socket net.Conn) {
	if raw, err := socket.(*net.TCPConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	}
}

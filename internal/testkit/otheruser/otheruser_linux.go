// Package otheruser makes sockets that belong to another user, for tests that run as root.
package otheruser

import (
	"net"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// UID is the other user.
const UID = 54321

// Need skips a test that cannot act as another user.
func Need(t testing.TB) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
}

// as runs open on a thread whose new sockets are the other user's.
func as(open func() (net.Conn, error)) (net.Conn, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Setfsuid(UID) // it reports no failure
	defer func() { _ = unix.Setfsuid(0) }()
	return open()
}

// Dial connects to an IP address and port as the other user.
func Dial(addr string) (net.Conn, error) {
	return as(func() (net.Conn, error) { return net.Dial("tcp", addr) })
}

// Listener accepts connections as the other user.
type Listener struct{ net.Listener }

// Accept returns the next connection.
func (l Listener) Accept() (net.Conn, error) { return as(l.Listener.Accept) }

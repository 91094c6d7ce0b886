// Package sockowner keeps the other users of a machine away from a TCP connection
// that no secret protects. It asks the kernel, once for each connection, who owns the
// other end. Only Linux tells; elsewhere every check passes.
package sockowner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// ErrForeign is matched by every refusal. Any other error means that the connection is
// broken, or that the kernel could not be asked.
var ErrForeign = errors.New("neither this user nor root")

// Why the other end has no owner.
var (
	errElsewhere  = fmt.Errorf("a process that this machine does not list is %w", ErrForeign)
	errClosed     = fmt.Errorf("a process that has closed its connection counts as %w", ErrForeign)
	errUnaccepted = fmt.Errorf("a connection that is yet to be accepted belongs to %w", ErrForeign)
)

// Check returns nil if a process of this user, or of root, holds the other end of conn.
// One that has closed its end is refused, though what it sent can still be read.
// conn must be a [*net.TCPConn], with nothing around it.
func Check(conn net.Conn) error {
	uid, err := owner(conn)
	if err == nil && uid != 0 && uid != os.Geteuid() {
		return fmt.Errorf("user %d is %w", uid, ErrForeign)
	}
	return err
}

// Dial connects to a server, and refuses one on loopback that fails [Check]. It waits
// until the server has accepted the connection, which has no owner before.
func Dial(ctx context.Context, dialer *net.Dialer, network, addr string) (net.Conn, error) {
	conn, err := dialer.DialContext(ctx, network, addr)
	if err != nil || !IsLoopback(conn) {
		return conn, err
	}
	if dialer.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, dialer.Timeout)
		defer cancel()
	}
	err = Check(conn)
	for pause := 50 * time.Microsecond; errors.Is(err, errUnaccepted); pause = min(2*pause, 20*time.Millisecond) {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(pause):
			err = Check(conn)
		}
	}
	if errors.Is(err, errClosed) { // the server is stopping, whoever it was
		err = io.EOF
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// IsLoopback reports whether conn leads to a loopback address.
func IsLoopback(conn net.Conn) bool {
	addr, ok := conn.RemoteAddr().(*net.TCPAddr)
	return ok && addr.IP.IsLoopback()
}

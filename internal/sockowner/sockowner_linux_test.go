package sockowner

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/nsd/nsd/internal/testkit/otheruser"
)

func listen(t *testing.T, addr string) net.Listener {
	port, err := net.Listen("tcp", addr)
	if err != nil {
		t.Skip(err) // a machine may lack IPv6
	}
	t.Cleanup(func() { port.Close() })
	return port
}

func keep(t *testing.T) func(net.Conn, error) *net.TCPConn {
	return func(conn net.Conn, err error) *net.TCPConn {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		return conn.(*net.TCPConn)
	}
}

func TestCheck(t *testing.T) {
	for name, tc := range map[string]struct {
		other, admitted bool
		then            func(*net.TCPConn)
	}{
		"this user":                {admitted: true},
		"this user, done sending":  {admitted: true, then: func(c *net.TCPConn) { _ = c.CloseWrite() }},
		"this user, gone":          {then: func(c *net.TCPConn) { c.Close() }},
		"another user":             {other: true},
		"another, done sending":    {other: true, then: func(c *net.TCPConn) { _ = c.CloseWrite() }},
		"another, gone":            {other: true, then: func(c *net.TCPConn) { c.Close() }},
		"another, gone with reset": {other: true, then: func(c *net.TCPConn) { _ = c.SetLinger(0); c.Close() }},
	} {
		for _, addr := range []string{"127.0.0.1:0", "[::1]:0"} {
			t.Run(name+" on "+addr, func(t *testing.T) {
				dial := func(addr string) (net.Conn, error) { return net.Dial("tcp", addr) }
				if tc.other {
					otheruser.Need(t)
					dial = otheruser.Dial
				}
				port := listen(t, addr)
				caller := keep(t)(dial(port.Addr().String()))
				accepted := keep(t)(port.Accept())
				if tc.then != nil {
					tc.then(caller)
				}
				if err := Check(accepted); (err == nil) != tc.admitted {
					t.Errorf("got %v, want admitted = %v", err, tc.admitted)
				}
			})
		}
	}
}

func TestDial(t *testing.T) {
	dial := func(port net.Listener, patience time.Duration) (net.Conn, error) {
		return Dial(t.Context(), &net.Dialer{Timeout: patience}, "tcp", port.Addr().String())
	}
	acceptOne := func(port net.Listener) net.Listener {
		go func() {
			if conn, err := port.Accept(); err == nil {
				context.AfterFunc(t.Context(), func() { conn.Close() })
			}
		}()
		return port
	}
	keep(t)(dial(acceptOne(listen(t, "127.0.0.1:0")), time.Minute))
	if _, err := dial(listen(t, "127.0.0.1:0"), 20*time.Millisecond); err == nil || errors.Is(err, ErrForeign) {
		t.Errorf("a server that accepts nothing: got %v, want a timeout", err)
	}
	otheruser.Need(t)
	if _, err := dial(acceptOne(otheruser.Listener{Listener: listen(t, "127.0.0.1:0")}), time.Minute); !errors.Is(err, ErrForeign) {
		t.Errorf("another user's server: got %v", err)
	}
}

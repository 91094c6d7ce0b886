package connlimit

import (
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheBudgetIsAsDocumented(t *testing.T) {
	for files, want := range map[int]int{256: 144, 1024: 768, 65536: 61120} {
		if got := Clients(files, 1); got != want {
			t.Errorf("%d files allow %d clients, not %d", files, got, want)
		}
	}
}

// callers is a listener that always has another connection, which says nothing.
type callers struct{ net.Listener }

func (callers) Accept() (net.Conn, error) { near, _ := net.Pipe(); return near, nil }
func (callers) Close() error              { return nil }

func TestOnlyASilentConnectionMakesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewPool(func() int { return 3 }, time.Second).Listen(callers{})
		accept := func() *Conn {
			conn, err := l.Accept()
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { conn.Close() })
			return conn.(*Conn)
		}
		busy, unread, silent := accept(), accept(), accept()
		busy.SetBusy()
		go func() { _, _ = busy.Read(make([]byte, 1)) }()
		go func() { _, _ = silent.Read(make([]byte, 1)) }()
		start := time.Now()
		accept()
		if waited := time.Since(start); waited < time.Second || silent.SetBusy() || !busy.SetBusy() || !unread.SetBusy() {
			t.Errorf("after %v, the pool closed another than the silent one, or closed it early", waited)
		}
		time.AfterFunc(time.Minute, func() { l.Close() })
		if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("a full listener that was closed returned %v", err)
		}
	})
}

package replica

import (
	"net"
	"sync"
)

// A simConn is one end of a connection in memory. Writes never block: they
// collect until the network takes them. Code runs in no virtual time, so what it
// takes is always whole messages, a snapshot with its body.
type simConn struct {
	net.Conn               // read by the owner
	feed     net.Conn      // written by the network
	wake     chan struct{} // there is something to take

	mu      sync.Mutex
	written []byte
	closed  bool
}

func newSimConn() *simConn {
	near, far := net.Pipe()
	return &simConn{Conn: near, feed: far, wake: make(chan struct{}, 1)}
}

func (c *simConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, net.ErrClosed
	}
	c.written = append(c.written, p...)
	nudge(c.wake)
	return len(p), nil
}

func (c *simConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	nudge(c.wake)
	return c.Conn.Close()
}

func (c *simConn) take() (data []byte, last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	data, c.written = c.written, nil
	return data, c.closed
}

// receive waits until the owner has read data, or has closed its end.
func (c *simConn) receive(data []byte) {
	if len(data) > 0 {
		_, _ = c.feed.Write(data)
	}
}

// hangUp tells the owner that the connection has broken.
func (c *simConn) hangUp() { c.feed.Close() }

type simListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *simListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *simListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*simListener) Addr() net.Addr { return &net.TCPAddr{} }

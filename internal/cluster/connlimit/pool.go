package connlimit

import (
	"container/list"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A Pool bounds the connections of one or more listeners. When it is nearly
// full, a new connection takes the place of the one that has been idle longest.
// If none has been idle for long enough, it waits.
type Pool struct {
	limit func() int
	grace time.Duration
	freed chan struct{} // wakes an Accept that waits

	size, open atomic.Int64 // written under mu

	mu   sync.Mutex
	idle list.List // of *Conn, the longest idle first
}

// NewPool returns a pool that asks limit for its size at each new connection. It
// closes none that has been idle for less than grace.
func NewPool(limit func() int, grace time.Duration) *Pool {
	p := &Pool{limit: limit, grace: grace, freed: make(chan struct{}, 1)}
	p.size.Store(int64(limit()))
	return p
}

// Capacity returns how many connections may stay. The rest of the pool is for
// turnover: only while those come and go can every new one be answered.
func (p *Pool) Capacity() int64 {
	size := p.size.Load()
	return size - min(max(size/8, 1), 256)
}

// Crowded reports whether connections should be closed as soon as they are served.
func (p *Pool) Crowded() bool { return p.open.Load() > p.Capacity() }

// Listen returns a listener whose connections are each a [*Conn] in the pool.
func (p *Pool) Listen(l net.Listener) net.Listener {
	return &listener{Listener: l, pool: p, closed: make(chan struct{})}
}

// add reports whether there was room for c.
func (p *Pool) add(c *Conn) bool {
	size := int64(p.limit())
	for evicted := p.evict(size); evicted != nil; evicted = p.evict(size) {
		evicted.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open.Load() >= size {
		return false
	}
	p.open.Add(1)
	c.startIdle()
	return true
}

// evict returns a connection to close, if one must and can make room.
func (p *Pool) evict(size int64) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size.Store(size)
	for p.open.Load() >= p.Capacity() && p.idle.Len() > 0 {
		c := p.idle.Front().Value.(*Conn)
		if time.Since(c.idleSince) < p.grace {
			break
		}
		if c.isSilent() {
			c.leave()
			return c
		}
		c.endIdle()
		c.startIdle()
	}
	return nil
}

type listener struct {
	net.Listener
	pool    *Pool
	closing sync.Once
	closed  chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	// net/http waits out a lack of descriptors, but stops serving at one of memory.
	for (errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.ENOBUFS)) && l.pause() {
		raw, err = l.Listener.Accept()
	}
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: raw, pool: l.pool}
	for !l.pool.add(c) {
		if !l.pause() {
			raw.Close()
			return nil, net.ErrClosed
		}
	}
	return c, nil
}

// pause waits until there may be room. It returns false if the listener is closed.
func (l *listener) pause() bool {
	select {
	case <-l.closed:
		return false
	case <-l.pool.freed:
	case <-time.After(l.pool.grace / 8):
	}
	return true
}

func (l *listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

// A Conn is a connection in a [Pool]. It begins idle.
type Conn struct {
	net.Conn
	pool    *Pool
	reading atomic.Bool

	// Guarded by the pool's mutex.
	place     *list.Element // nil unless it is idle
	idleSince time.Time
	left      bool
}

func (c *Conn) Read(p []byte) (int, error) {
	c.reading.Store(true)
	defer c.reading.Store(false)
	return c.Conn.Read(p)
}

// isSilent reports whether this end waits for the other. On a busy machine it
// may be this end that is late, with a request that it has yet to read.
func (c *Conn) isSilent() bool {
	unread := 0
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { unread, _, _ = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK) })
		}
	}
	return unread <= 0 && c.reading.Load()
}

// SetBusy keeps the pool from closing c. It returns false if that is too late.
func (c *Conn) SetBusy() bool {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.endIdle()
	return !c.left
}

// SetIdle undoes [Conn.SetBusy].
func (c *Conn) SetIdle() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	if !c.left && c.place == nil {
		c.startIdle()
	}
}

// Detach takes c out of the pool and leaves it open.
func (c *Conn) Detach() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.leave()
}

// Close closes c and frees its place.
func (c *Conn) Close() error {
	defer c.Detach()
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *Conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *Conn) startIdle() { c.place, c.idleSince = c.pool.idle.PushBack(c), time.Now() }

func (c *Conn) endIdle() {
	if c.place != nil {
		c.pool.idle.Remove(c.place)
		c.place = nil
	}
}

func (c *Conn) leave() {
	if c.left {
		return
	}
	c.left = true
	c.endIdle()
	c.pool.open.Add(-1)
	select {
	case c.pool.freed <- struct{}{}:
	default:
	}
}

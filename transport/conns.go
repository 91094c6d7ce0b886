package transport

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/connlimit"
)

// idleGrace is how long a client has to send a request while connections are scarce.
const idleGrace = 500 * time.Millisecond

// All servers of a process share its descriptors, and so these.
var (
	serverCount atomic.Int64
	clientConns = connlimit.NewPool(func() int {
		return connlimit.Clients(connlimit.OpenFiles(), int(serverCount.Load()))
	}, idleGrace)
	busyConns, waitingConns atomic.Int64
)

// healthRoutes are answered however many connections other requests hold.
var healthRoutes = map[string]bool{"GET /livez": true, "GET /readyz": true, "GET /metrics": true, "GET /v1/status": true}

type connKey struct{}

func (g *guard) connContext(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if g.ownUserOnly {
		ctx = noteCaller(ctx, conn.(*connlimit.Conn).Conn)
	}
	return context.WithValue(ctx, connKey{}, conn)
}

// withinConnLimit returns rt's handler, refusing what would leave no connection
// for a health check.
func withinConnLimit(rt route) func(*call) error {
	isHealth := healthRoutes[rt.pattern]
	return func(c *call) error {
		conn, ok := c.r.Context().Value(connKey{}).(*connlimit.Conn)
		if !ok {
			return rt.handle(c)
		}
		if !conn.SetBusy() {
			return errGone
		}
		defer conn.SetIdle()
		if !isHealth || c.r.ContentLength != 0 { // a body may be slow to come
			if err := c.takeConn(&busyConns, clientConns.Capacity(), "requests"); err != nil {
				return err
			}
			defer busyConns.Add(-1)
		}
		return rt.handle(c)
	}
}

// beginWait counts a request that is about to wait. Waits may hold only three
// quarters of the connections, as the writes that end them need some too.
func (c *call) beginWait() error {
	if err := c.waiters.take(1); err != nil {
		return err
	}
	limit := int64(maxWaiters)
	if c.r.Context().Value(connKey{}) != nil {
		limit = clientConns.Capacity() * 3 / 4
	}
	err := c.takeConn(&waitingConns, limit, "waiting requests")
	if err != nil {
		c.waiters.release(1)
	}
	return err
}

func (c *call) endWait() {
	waitingConns.Add(-1)
	c.waiters.release(1)
}

// takeConn adds one to used, unless that would pass the limit.
func (s *Server) takeConn(used *atomic.Int64, limit int64, of string) error {
	if used.Add(1) <= limit {
		return nil
	}
	used.Add(-1)
	files, now := connlimit.OpenFiles(), time.Now()
	if last := s.connWarning.Load(); (last == nil || now.Sub(*last) > time.Minute) && s.connWarning.CompareAndSwap(last, &now) {
		s.log.Warn("refusing requests for lack of file descriptors; raise the limit on open files (ulimit -n)", "limit", files)
	}
	return api.Overloaded.Errorf("this node is at its limit of %d %s, as it may open only %d files; retry shortly, or ask another", limit, of, files)
}

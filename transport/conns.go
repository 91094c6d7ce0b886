package transport

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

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

	// With their reserve, requests may hold all the connections that can stay.
	busyConns = &limiter{of: "requests", ofFiles: true, limit: func() int64 {
		return clientConns.Capacity() * reserveDivisor / (reserveDivisor + 1)
	}}
	// Waits may hold only three quarters, as the writes that end them need some too.
	waitingConns = &limiter{of: "waiting requests", ofFiles: true, limit: func() int64 {
		return min(clientConns.Capacity()*3/4, maxWaiters)
	}}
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
			if err := c.take(c.requests, 1); err != nil {
				return err
			}
			defer c.release(c.requests, 1)
		}
		return rt.handle(c)
	}
}

// abandonBody keeps a refused request from holding its connection, and its reply, with
// a body that never ends: net/http reads the rest before it answers.
func (c *call) abandonBody() {
	if c.r.ContentLength != 0 && !c.bodyRead { // or the timeout would spoil a good connection
		// This fails only on a closed connection.
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(idleGrace))
	}
}

// noteFewFiles tells the log of a lack of descriptors, and returns the words for the client.
func (s *Server) noteFewFiles() string {
	files, now := connlimit.OpenFiles(), time.Now()
	if last := s.connWarning.Load(); (last == nil || now.Sub(*last) > time.Minute) && s.connWarning.CompareAndSwap(last, &now) {
		s.log.Warn("refusing requests for lack of file descriptors; raise the limit on open files (ulimit -n)", "limit", files)
	}
	return fmt.Sprintf(", as it may open only %d files", files)
}

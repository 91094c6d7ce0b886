package peer

import (
	"context"
	"net"
	"net/rpc"
)

// A session is the connection on which one server's calls arrive.
//
// A caller retries on a new connection, while its first try may still be on its
// way along the old one. So a new session ends the last, and starts only when that
// one's calls have returned. A first try then acts before its retry, or never.
type session struct {
	number uint64 // in the order in which the connections were accepted
	end    context.CancelFunc
	done   chan struct{}
}

func (n *Network) serveSession(conn net.Conn, from string, number uint64) {
	ctx, end := context.WithCancel(n.ctx)
	context.AfterFunc(ctx, func() { conn.Close() })
	s := &session{number, end, make(chan struct{})}
	defer close(s.done)
	defer end()

	n.mu.Lock()
	last := n.sessions[from]
	outdated := last != nil && last.number > number
	if !outdated {
		n.sessions[from] = s
	}
	n.mu.Unlock()
	if outdated {
		return
	}
	if last != nil {
		last.end()
		<-last.done
	}
	n.serveMethods(ctx, conn, forCalls)
}

// serveMethods returns when the connection has broken and its calls have returned.
func (n *Network) serveMethods(ctx context.Context, conn net.Conn, why purpose) {
	server := rpc.NewServer()
	for name, newService := range n.methods[why] {
		if err := server.RegisterName(name, newService(ctx)); err != nil {
			panic(err) // every service has the same, valid shape
		}
	}
	server.ServeConn(impatient{conn})
}

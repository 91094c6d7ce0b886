package peer

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"
)

// Stream returns the network as Raft's transport wants it. self is this server's
// address in Raft, and resolve finds the server behind any such address.
func (n *Network) Stream(self raft.ServerAddress, resolve func(raft.ServerAddress) Target) raft.StreamLayer {
	return stream{n, self, resolve}
}

type stream struct {
	n       *Network
	self    raft.ServerAddress
	resolve func(raft.ServerAddress) Target
}

func (s stream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.n.raftConns:
		return conn, nil
	case <-s.n.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Dial reaches this server itself without the network, which may have no route
// back to its advertised address.
func (s stream) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	if address == s.self {
		near, far := net.Pipe()
		s.n.serve(s.n.own(far), hello{Purpose: forRaft}, 0)
		return s.n.own(near), nil
	}
	conn, err := s.n.dial(context.Background(), s.resolve(address), forRaft)
	if err != nil {
		return nil, notSent{err}
	}
	return conn, nil
}

func (s stream) Addr() net.Addr { return streamAddr(s.self) }

// Close leaves the closing to the network's owner.
func (s stream) Close() error { return nil }

type streamAddr string

func (streamAddr) Network() string  { return "nsd" }
func (a streamAddr) String() string { return string(a) }

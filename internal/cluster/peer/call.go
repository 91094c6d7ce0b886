package peer

import (
	"context"
	"errors"
	"net"
	"net/rpc"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
)

// silence is how long a connection may block a write, or answer no call, before
// it is dropped. A new one may find a route that the old one lost.
const silence = 2 * time.Second

// notSent marks a failure after which the other end has certainly done nothing.
type notSent struct{ error }

func (e notSent) Unwrap() error { return e.error }

// WasSent reports whether the message that failed with err may have arrived.
func WasSent(err error) bool {
	_, unsent := errors.AsType[notSent](err)
	return !unsent
}

// A Method is a call between servers. All calls to a server share a connection.
type Method[Request, Reply any] struct {
	Name string
	// Intro allows the call to and from a node that has no cluster yet.
	Intro bool
}

func (m Method[Request, Reply]) purpose() purpose {
	if m.Intro {
		return forIntro
	}
	return forCalls
}

// An Envelope carries a request, a reply or a refusal. net/rpc wants it exported.
type Envelope[T any] struct {
	Body T
	Err  *api.Error
}

type service[Request, Reply any] struct {
	ctx    context.Context
	handle func(context.Context, Request) (Reply, error)
}

func (s *service[Request, Reply]) Call(request *Envelope[Request], reply *Envelope[Reply]) error {
	body, err := s.handle(s.ctx, request.Body)
	*reply = Envelope[Reply]{body, api.AsError(err)}
	return nil
}

// Handle has n answer the method. It must be called before [Network.Start]. The
// context ends when n is closed, or the caller has moved to a new connection.
func (m Method[Request, Reply]) Handle(n *Network, handle func(context.Context, Request) (Reply, error)) {
	n.methods[m.purpose()][m.Name] = func(ctx context.Context) any { return &service[Request, Reply]{ctx, handle} }
}

// Call calls the method on a server. An error is the handler's own, or else
// [api.Unavailable] if the request was not sent and [api.OutcomeUnknown] if it was.
func (m Method[Request, Reply]) Call(ctx context.Context, n *Network, to Target, request Request) (Reply, error) {
	reply := new(Envelope[Reply])
	var none Reply
	switch err := n.call(ctx, route{to, m.purpose()}, m.Name+".Call", &Envelope[Request]{Body: request}, reply); {
	case err == nil && reply.Err == nil:
		return reply.Body, nil
	case err == nil:
		return none, reply.Err
	case WasSent(err):
		return none, api.OutcomeUnknown.Errorf("no answer from %s: %v", to.Addr, err)
	case errors.Is(err, context.DeadlineExceeded) && n.cfg.TLS == nil: // each end may be waiting for the other
		return none, api.Unavailable.Errorf("cannot reach %s: it is silent, or only that end uses TLS", to.Addr)
	default:
		return none, api.Unavailable.Errorf("cannot reach %s: %v", to.Addr, err)
	}
}

func (n *Network) call(ctx context.Context, via route, method string, request, reply any) error {
	err := n.client(via).call(ctx, method, request, reply)
	if errors.Is(err, rpc.ErrShutdown) { // the connection broke while it was idle
		err = n.client(via).call(ctx, method, request, reply)
	}
	return err
}

type route struct {
	to  Target
	why purpose
}

// A client is the connection of a route, from before it is made until it breaks.
type client struct {
	ready   chan struct{} // closed once the fields below are set
	err     error
	conn    net.Conn
	rpc     *rpc.Client
	replies atomic.Uint64
	forget  func()
}

func (n *Network) client(via route) *client {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c := n.clients[via]; c != nil {
		return c
	}
	c := &client{ready: make(chan struct{})}
	c.forget = func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.clients[via] == c {
			delete(n.clients, via)
		}
	}
	n.clients[via] = c
	go func() {
		defer close(c.ready)
		if c.conn, c.err = n.dial(n.ctx, via.to, via.why); c.err != nil {
			c.forget()
			return
		}
		c.rpc = rpc.NewClient(impatient{c.conn})
	}()
	return c
}

func (c *client) call(ctx context.Context, method string, request, reply any) error {
	select {
	case <-c.ready:
	case <-ctx.Done():
		return notSent{ctx.Err()}
	}
	if c.err != nil {
		return notSent{c.err}
	}
	start, replies := time.Now(), c.replies.Load()
	call := c.rpc.Go(method, request, reply, make(chan *rpc.Call, 1))
	select {
	case <-call.Done:
	case <-ctx.Done():
		if time.Since(start) >= silence && c.replies.Load() == replies {
			c.drop()
		}
		return ctx.Err()
	}
	if _, answered := errors.AsType[rpc.ServerError](call.Error); call.Error == nil || answered {
		c.replies.Add(1)
		return call.Error
	}
	c.drop()
	if errors.Is(call.Error, rpc.ErrShutdown) {
		return notSent{call.Error}
	}
	return call.Error
}

// drop closes the connection and not the rpc.Client, which would fail calls that
// were sent with the same error as calls that were not.
func (c *client) drop() {
	c.forget()
	c.conn.Close()
}

// An impatient connection closes itself when a write blocks, since every other
// call is queued behind that write.
type impatient struct{ net.Conn }

func (c impatient) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(silence)) // if this fails, so does the write
	n, err := c.Conn.Write(p)
	if err != nil {
		c.Close()
	}
	return n, err
}

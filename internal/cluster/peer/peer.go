// Package peer connects the servers of a cluster. One port carries Raft's
// traffic, calls between servers, and the idle connections by which followers
// watch their leader. Every connection starts with a handshake.
package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/connlimit"
	"github.com/nsd/nsd/internal/sockowner"
)

const (
	handshakeTimeout = 3 * time.Second
	// handshakeGrace is how long a handshake may take while others wait for its
	// place. It is short so that a peer soon gets past a queue of silent connections.
	handshakeGrace = 100 * time.Millisecond
)

// A purpose is what a connection is for.
type purpose string

const (
	forRaft  purpose = "raft"
	forWatch purpose = "watch"
	forCalls purpose = "calls"
	forIntro purpose = "intro" // calls that a node with no cluster may make or answer
)

// A Target is a server to reach. An empty ID accepts whoever is at Addr.
type Target struct{ ID, Addr string }

// Config describes a [Network].
type Config struct {
	Listener net.Listener
	ID       string
	// Tokens are what a dialer may prove that it knows. This end proves the first.
	Tokens []string
	// OwnUserOnly keeps, on Linux, to peers of this user and root on this machine.
	OwnUserOnly bool
	// TLS, if set, returns the current settings for both ends of a connection.
	TLS func() *tls.Config
	// Dial lets a test break links. The default looks a host name up anew each time.
	Dial   func(ctx context.Context, network, addr string) (net.Conn, error)
	Logger *slog.Logger
}

// A Network is one server's end of all its connections to the others.
type Network struct {
	cfg       Config
	ctx       context.Context // ends with Close
	stop      context.CancelFunc
	raftConns chan net.Conn
	methods   map[purpose]map[string]func(context.Context) any // each makes its service
	running   sync.WaitGroup

	mu       sync.Mutex
	cluster  string
	tokens   []token
	clients  map[route]*client
	sessions map[string]*session // the latest of each server
	soughtBy string
	soughtAt time.Time
}

// New returns a network that accepts nothing until [Network.Start].
func New(cfg Config) *Network {
	if cfg.Dial == nil {
		cfg.Dial = new(net.Dialer).DialContext
	}
	handshakes := connlimit.NewPool(func() int { return connlimit.Handshakes(connlimit.OpenFiles()) }, handshakeGrace)
	cfg.Listener = handshakes.Listen(cfg.Listener)
	ctx, stop := context.WithCancel(context.Background())
	n := &Network{
		cfg:       cfg,
		ctx:       ctx,
		stop:      stop,
		raftConns: make(chan net.Conn),
		methods:   map[purpose]map[string]func(context.Context) any{forCalls: {}, forIntro: {}},
		sessions:  map[string]*session{},
		clients:   map[route]*client{},
	}
	n.SetTokens(cfg.Tokens)
	return n
}

// Start begins to accept connections.
func (n *Network) Start() { n.running.Go(n.accept) }

// Enter makes the network part of a cluster. Until then it serves introductions only.
func (n *Network) Enter(cluster string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cluster = cluster
}

func (n *Network) currentCluster() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cluster
}

// LastSought returns the last server of a cluster that dialed this one while it had none, and when.
func (n *Network) LastSought() (id string, at time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.soughtBy, n.soughtAt
}

func (n *Network) noteSought(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.soughtBy, n.soughtAt = id, time.Now()
}

// Close closes the port and then every connection, so that a watcher who dials
// again is refused.
func (n *Network) Close() {
	n.cfg.Listener.Close()
	n.stop()
	n.running.Wait()
}

func (n *Network) accept() {
	for number := uint64(0); ; number++ {
		raw, err := n.cfg.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of file descriptors, as a rule
			n.cfg.Logger.Warn("cannot accept a peer", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		c := n.own(raw)
		go func() {
			conn, h, err := n.welcome(c, n.checkUser(raw.(*connlimit.Conn).Conn))
			if err != nil {
				n.cfg.Logger.Debug("refused a peer", "from", raw.RemoteAddr(), "error", err)
				c.Close()
				return
			}
			raw.(*connlimit.Conn).Detach()
			n.serve(conn, h, number)
		}()
	}
}

func (n *Network) serve(conn net.Conn, h hello, number uint64) {
	switch h.Purpose {
	case forRaft:
		select {
		case n.raftConns <- conn:
		case <-n.ctx.Done():
		}
	case forWatch:
		_, _ = io.Copy(io.Discard, conn)
		conn.Close()
	case forCalls:
		n.serveSession(conn, h.From, number)
	case forIntro:
		n.serveMethods(n.ctx, conn, forIntro)
	}
}

func (n *Network) dial(ctx context.Context, to Target, why purpose) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	raw, err := n.cfg.Dial(ctx, "tcp", to.Addr)
	if err != nil {
		return nil, err
	}
	c := n.own(raw)
	keep := context.AfterFunc(ctx, func() { c.Close() })
	conn, err := n.greet(c, to, why)
	if !keep() {
		return nil, &net.OpError{Op: "greet", Net: "tcp", Addr: raw.RemoteAddr(), Err: ctx.Err()}
	}
	if err == nil && sockowner.IsLoopback(raw) { // another user may have taken the port of a server that is down
		err = n.checkUser(raw)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return conn, nil
}

func (n *Network) checkUser(raw net.Conn) error {
	if !n.cfg.OwnUserOnly {
		return nil
	}
	if err := sockowner.Check(raw); err != nil {
		return api.Forbidden.Errorf("a server with no token works only with those of its own user and root; give all servers a token (%v)", err)
	}
	return nil
}

// Watch holds an idle connection to a server until it breaks or ctx ends. It
// returns an error only if it could not connect.
func (n *Network) Watch(ctx context.Context, to Target) error {
	conn, err := n.dial(ctx, to, forWatch)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_, _ = io.Copy(io.Discard, conn)
	return nil
}

// Probe reports why a new connection to a server fails, if it does.
func (n *Network) Probe(ctx context.Context, to Target) error {
	conn, err := n.dial(ctx, to, forWatch)
	if err == nil {
		conn.Close()
	}
	return err
}

// IsGone reports whether a failure to connect says that the server's process is
// no more. Silence does not.
func IsGone(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ECONNRESET) ||
		errors.Is(err, io.EOF) || errors.Is(err, errWrongServer)
}

// An owned connection is closed when its network is, or its token has gone.
type owned struct {
	net.Conn
	release func() bool
}

func (n *Network) own(raw net.Conn) net.Conn { return closeWith(n.ctx, raw) }

func closeWith(ctx context.Context, conn net.Conn) net.Conn {
	return owned{conn, context.AfterFunc(ctx, func() { conn.Close() })}
}

func (c owned) Close() error {
	c.release()
	return c.Conn.Close()
}

package faults

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// outside stands for every caller, at one end of a link.
const outside = "outside"

// A link is one direction between two nodes, whichever of them dialed.
type link struct{ from, to string }

// A damage is what a link does to its bytes.
type damage int

const (
	sound     damage = iota
	delaying         // holds them, and delivers them when it is healed
	losing           // holds them, and breaks the connection when it is healed
	rejecting        // breaks connections at once, as a firewall may
	dropping         // breaks a connection in place of some of its replies
)

// dropOneIn is how many replies a dropping link carries for each that it drops.
const dropOneIn = 4

// A network is a proxy in front of each port of each node.
type network struct {
	t       *testing.T
	dropped atomic.Int64 // replies

	mu      sync.Mutex
	healed  *sync.Cond
	rand    *rand.Rand
	damaged map[link]damage
	pipes   map[*pipe]bool
}

// A pipe is one connection through a proxy.
type pipe struct {
	link                      // from the dialer
	dialer, listener net.Conn // as TCP, so that a close is abrupt under TLS too
}

func (p *pipe) close() {
	p.dialer.Close()
	p.listener.Close()
}

func newNetwork(t *testing.T, seed uint64) *network {
	n := &network{t: t, rand: rand.New(rand.NewPCG(seed, 0)), damaged: map[link]damage{}, pipes: map[*pipe]bool{}}
	n.healed = sync.NewCond(&n.mu)
	t.Cleanup(n.heal)
	return n
}

// A stream is a pipe's bytes, as the proxy reads and writes them.
type stream struct {
	from             string    // who has dialed
	sent             io.Reader // all that the dialer sends
	dialer, listener io.ReadWriter
}

// An identifier finds out who has dialed.
type identifier func(dialer, listener net.Conn) (stream, error)

func fromOutside(dialer, listener net.Conn) (stream, error) {
	return stream{outside, dialer, dialer, listener}, nil
}

// fromHandshake passes on the listener's challenge, and reads the dialer's hello.
func fromHandshake(dialer, listener net.Conn) (stream, error) {
	if _, err := readMessage(io.TeeReader(listener, dialer)); err != nil {
		return stream{}, err
	}
	var taken bytes.Buffer
	message, err := readMessage(io.TeeReader(dialer, &taken))
	if err != nil {
		return stream{}, err
	}
	var hello struct{ From string }
	err = json.Unmarshal(message, &hello)
	name, _, _ := strings.Cut(hello.From, "/")
	return stream{name, io.MultiReader(&taken, dialer), dialer, listener}, err
}

// fromTLSHandshake has a TLS session with each end, as the hello is encrypted.
func fromTLSHandshake(peer *tls.Config) identifier {
	return func(dialer, listener net.Conn) (stream, error) {
		return fromHandshake(tls.Server(dialer, peer), tls.Client(listener, peer))
	}
}

func readMessage(r io.Reader) ([]byte, error) {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	message := make([]byte, size)
	_, err := io.ReadFull(r, message)
	return message, err
}

// proxy returns an address that leads to a node's port.
func (n *network) proxy(node, port string, identify identifier) string {
	ln, err := net.Listen("tcp", testcluster.FreeAddr(n.t))
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { ln.Close() })
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			go n.relay(conn, node, port, identify)
		}
	}()
	return ln.Addr().String()
}

func (n *network) relay(dialer net.Conn, node, port string, identify identifier) {
	defer dialer.Close()
	listener, err := net.Dial("tcp", port)
	if err != nil {
		return
	}
	defer listener.Close()
	s, err := identify(dialer, listener)
	if err != nil {
		return
	}
	p := &pipe{link{s.from, node}, dialer, listener}
	n.mu.Lock()
	n.pipes[p] = true
	n.mu.Unlock()

	go n.carry(p, s.listener, s.sent, false)
	n.carry(p, s.dialer, s.listener, true)

	n.mu.Lock()
	delete(n.pipes, p)
	n.mu.Unlock()
}

// carry copies one direction of a pipe. The end of the stream is held up like
// its bytes, or a close would be seen across a partition.
func (n *network) carry(p *pipe, dst io.Writer, src io.Reader, replies bool) {
	defer p.close()
	l := p.link
	if replies {
		l = link{p.to, p.from}
	}
	buf := make([]byte, 16<<10)
	for {
		size, err := src.Read(buf)
		if !n.passes(l, replies && size > 0) {
			return
		}
		if _, failed := dst.Write(buf[:size]); err != nil || failed != nil {
			return
		}
	}
}

// passes waits while a link holds its bytes, and reports whether they arrive.
func (n *network) passes(l link, reply bool) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.damaged[l] == delaying {
		n.healed.Wait()
	}
	switch n.damaged[l] {
	case losing:
		n.healed.Wait()
		return false
	case rejecting:
		return false
	case dropping:
		if reply && n.rand.IntN(dropOneIn) == 0 {
			n.dropped.Add(1)
			return false
		}
	}
	return true
}

// damageLinks damages every link from one set of nodes to another.
func (n *network) damageLinks(d damage, from, to []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, a := range from {
		for _, b := range to {
			n.damaged[link{a, b}] = d
		}
	}
	for p := range n.pipes { // an idle one would not notice
		if n.damaged[p.link] == rejecting {
			p.close()
		}
	}
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.damaged)
	n.healed.Broadcast()
}

package faults

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nsd/nsd/internal/testcluster"
)

// outside stands for every caller, at one end of a link.
const outside = "outside"

// A link is one direction between two nodes, whichever of them dialed.
type link struct{ from, to string }

// A damage is what a link does to its bytes.
type damage int

const (
	sound     damage = iota
	delaying         // holds them, and delivers them when it is mended
	losing           // holds them, and breaks the connection when it is mended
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
	mended  *sync.Cond
	rand    *rand.Rand
	damaged map[link]damage
	pipes   map[*pipe]bool
}

// A pipe is one connection through a proxy.
type pipe struct {
	link             // from the dialer
	dialer, listener net.Conn
}

func (p *pipe) close() {
	p.dialer.Close()
	p.listener.Close()
}

func newNetwork(t *testing.T, seed uint64) *network {
	n := &network{t: t, rand: rand.New(rand.NewPCG(seed, 0)), damaged: map[link]damage{}, pipes: map[*pipe]bool{}}
	n.mended = sync.NewCond(&n.mu)
	t.Cleanup(n.mend)
	return n
}

// An identifier finds out who has dialed, and returns all that the dialer sends.
type identifier func(*pipe) (from string, sent io.Reader, err error)

func fromOutside(p *pipe) (string, io.Reader, error) { return outside, p.dialer, nil }

// fromHandshake passes on the listener's challenge, and reads the dialer's hello.
func fromHandshake(p *pipe) (string, io.Reader, error) {
	if _, err := readMessage(io.TeeReader(p.listener, p.dialer)); err != nil {
		return "", nil, err
	}
	var taken bytes.Buffer
	message, err := readMessage(io.TeeReader(p.dialer, &taken))
	if err != nil {
		return "", nil, err
	}
	var hello struct{ From string }
	err = json.Unmarshal(message, &hello)
	name, _, _ := strings.Cut(hello.From, "/")
	return name, io.MultiReader(&taken, p.dialer), err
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
	p := &pipe{dialer: dialer, listener: listener}
	from, sent, err := identify(p)
	if err != nil {
		return
	}
	p.link = link{from, node}
	n.mu.Lock()
	n.pipes[p] = true
	n.mu.Unlock()

	go n.carry(p, listener, sent, false)
	n.carry(p, dialer, listener, true)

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
		n.mended.Wait()
	}
	switch n.damaged[l] {
	case losing:
		n.mended.Wait()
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

// harm damages every link from one set of nodes to another.
func (n *network) harm(d damage, from, to []string) {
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

func (n *network) mend() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.damaged)
	n.mended.Broadcast()
}

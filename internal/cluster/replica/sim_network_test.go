package replica

import (
	"context"
	"encoding/json"
	"net"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/cluster/peer"
)

// A simNetwork carries the servers' connections. Each keeps its order, as in TCP,
// so messages pass one another by taking different connections.
type simNetwork struct {
	*simulation
	storms atomic.Int32 // while there is one, far more messages meet a mishap
	// These two are set before any node starts.
	reliable bool          // no message meets a mishap
	delay    time.Duration // of each packet, beyond the usual

	mu        sync.Mutex
	listeners map[string]*simListener
	cuts      []*simCut
}

// A simCut breaks some links. What was sent on them arrives once it is healed,
// unless it rejects them.
type simCut struct {
	breaks  func(from, to string) bool
	rejects bool
	healed  chan struct{}
}

func (n *simNetwork) cut(rejects bool, breaks func(from, to string) bool) (heal func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := &simCut{breaks, rejects, make(chan struct{})}
	n.cuts = append(n.cuts, c)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.cuts = slices.DeleteFunc(n.cuts, func(other *simCut) bool { return other == c })
		close(c.healed)
	}
}

// around selects the links between some servers and the rest.
func around(addrs ...string) func(from, to string) bool {
	return func(from, to string) bool { return slices.Contains(addrs, from) != slices.Contains(addrs, to) }
}

// cross takes as long as a packet does.
func (n *simNetwork) cross(ctx context.Context, from, to string) error {
	time.Sleep(n.delay + n.dice.between(50*time.Microsecond, 2*time.Millisecond))
	for {
		var cut *simCut
		n.mu.Lock()
		if i := slices.IndexFunc(n.cuts, func(c *simCut) bool { return c.breaks(from, to) }); i >= 0 {
			cut = n.cuts[i]
		}
		n.mu.Unlock()
		if cut == nil {
			return nil
		} else if cut.rejects {
			return syscall.ECONNREFUSED
		}
		select {
		case <-cut.healed:
			time.Sleep(n.dice.between(time.Millisecond, 200*time.Millisecond)) // until it is sent again
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (n *simNetwork) listen(addr string) net.Listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[addr] = &simListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	return n.listeners[addr]
}

func (n *simNetwork) dialer(from string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, to string) (net.Conn, error) {
		if err := n.cross(ctx, from, to); err != nil {
			return nil, err
		}
		n.mu.Lock()
		l := n.listeners[to]
		n.mu.Unlock()
		if l == nil {
			return nil, syscall.ECONNREFUSED
		}
		near, far := newSimConn(), newSimConn()
		select {
		case l.conns <- far:
		case <-l.closed:
			return nil, syscall.ECONNREFUSED
		}
		go n.carry(&simFlow{from: from, to: to, src: near, dst: far, dialed: true})
		go n.carry(&simFlow{from: to, to: from, src: far, dst: near})
		return near, nil
	}
}

// A simFlow is one direction of a connection.
type simFlow struct {
	from, to string
	src, dst *simConn
	dialed   bool // by src, so it carries requests
	hello    struct{ From, To, Cluster, Purpose string }
}

var (
	raftMessages = []string{"append", "vote", "snapshot", "timeout-now", "pre-vote"} // by their first byte
	callName     = regexp.MustCompile(`([a-zA-Z]+)\.Call`)
	// Any other message is rare, and so meets a mishap far more often.
	commonMessages = []string{"hello", "reply", "append", "submit", "readIndex", "report", "intro", "join", "hash", "checkpoint"}
)

// identify returns the kind of a message, and remembers the handshake.
func (f *simFlow) identify(message []byte) string {
	switch {
	case !f.dialed:
		return "reply"
	case f.hello.Purpose == "":
		_ = json.Unmarshal(message[2:], &f.hello) // or no kind is known, and the run is too thin
		return "hello"
	case f.hello.Purpose == "raft":
		return raftMessages[message[0]]
	}
	return string(callName.FindSubmatch(message)[1])
}

func (n *simNetwork) carry(f *simFlow) {
	defer f.dst.hangUp()
	for range f.src.wake {
		err := n.cross(n.ctx, f.from, f.to)
		message, last := f.src.take()
		if err != nil || len(message) > 0 && !n.deliver(f, message) {
			f.src.hangUp()
			return
		}
		if last {
			return
		}
	}
}

// deliver passes a message on, now and then with a mishap, and reports whether
// the connection lasts.
func (n *simNetwork) deliver(f *simFlow, message []byte) bool {
	kind, odds := f.identify(message), 300
	rare := !slices.Contains(commonMessages, kind)
	switch {
	case slices.Contains([]string{"snapshot", "timeout-now", "remove", "transfer"}, kind):
		odds = 2
	case rare:
		odds = 6
	case n.storms.Load() > 0:
		odds = 15
	}
	if n.reliable || n.calm.Load() || n.dice.below(odds) > 0 {
		f.dst.receive(message)
		return true
	}
	mishaps := []string{"cut short", "delayed", "outlived its connection"}
	if f.hello.Purpose == "raft" && kind != "hello" { // TCP repeats nothing, and nsd's calls rely on that
		mishaps = append(mishaps, "repeated", "repeated")
	}
	mishap := mishaps[n.dice.below(len(mishaps))]
	n.counts.add("messages", mishap)
	n.counts.add("mishaps", kind)
	if rare {
		n.log.Info("a message "+mishap, "kind", kind, "from", f.from, "to", f.to)
	}
	switch mishap {
	case "cut short":
		f.dst.receive(message[:n.dice.below(len(message))])
		return false
	case "delayed":
		pause(n.ctx, n.dice.between(5*time.Millisecond, time.Second))
	case "outlived its connection": // the sender tries again, and the first copy comes after that
		f.src.hangUp()
		pause(n.ctx, n.lateness())
		f.dst.receive(message)
		pause(n.ctx, time.Second) // for the receiver to act on it
		return false
	case "repeated":
		go n.replay(f, message)
	}
	f.dst.receive(message)
	return true
}

func (n *simNetwork) lateness() time.Duration {
	return n.dice.between(20*time.Millisecond, 15*time.Second)
}

// replay sends a message of Raft's again, later, on a connection of its own.
func (n *simNetwork) replay(f *simFlow, message []byte) {
	if !pause(n.ctx, n.lateness()) {
		return
	}
	sender := peer.New(peer.Config{ID: f.hello.From, Listener: n.listen("replay"), Dial: n.dialer("replay"), Logger: n.log})
	defer sender.Close()
	sender.Enter(f.hello.Cluster)
	target := func(raft.ServerAddress) peer.Target { return peer.Target{ID: f.hello.To, Addr: f.to} }
	if conn, err := sender.Stream("", target).Dial(raft.ServerAddress(f.to), 0); err == nil {
		_, _ = conn.Write(message) // never fails
		pause(n.ctx, time.Second)
	}
}

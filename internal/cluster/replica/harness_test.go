package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// never is an election timeout that no test outlasts.
const never = time.Hour

// How a link fails.
var (
	rejected error = syscall.ECONNREFUSED
	silent         = os.ErrDeadlineExceeded
)

// A cluster is replicas in this process, whose links and disks a test can break.
type cluster struct {
	t     *testing.T
	nodes []*node

	mu    sync.Mutex
	links map[[2]string]*link // by the addresses of the dialer and the listener
}

type link struct {
	fault error
	conns []net.Conn
}

// A node outlives its replicas. Its config may be changed while it is down.
type node struct {
	*Replica
	c      *cluster
	config Config
	logged logBuffer
	disk   atomic.Pointer[func() error] // runs before each write
}

// layOut prepares n founders, named a, b and so on, and starts none.
func layOut(t *testing.T, n int, adjust ...func(*Config)) *cluster {
	t.Parallel()
	c := &cluster{t: t, links: map[[2]string]*link{}}
	peers := map[string]string{}
	for i := range n {
		founder := c.add(string(rune('a' + i)))
		peers[founder.config.Name], founder.config.Peers = founder.config.RaftAddr, peers
		for _, f := range adjust {
			f(&founder.config)
		}
	}
	return c
}

// found starts n founders, and waits until all are ready.
func found(t *testing.T, n int, adjust ...func(*Config)) *cluster {
	c := layOut(t, n, adjust...)
	start(c.nodes...)
	if a := c.nodes[0]; a.config.timeout == never {
		for _, n := range c.nodes {
			c.until("all to enter", func() bool { return len(n.servers()) > 0 && a.answers(n) })
		}
		a.campaign()
	}
	ready(c.nodes...)
	return c
}

// foundToGrow starts one server that others may join. It has to found its cluster
// with flags that name no other, and then restarts with some that do.
func foundToGrow(t *testing.T, adjust ...func(*Config)) *cluster {
	c := found(t, 1, adjust...)
	a := c.nodes[0]
	a.crash()
	a.config.Peers, a.config.Discover = nil, func(context.Context) ([]string, error) { return nil, nil }
	start(a)
	ready(a)
	return c
}

func calm(cfg *Config)           { cfg.timeout = never }
func snapshotsOften(cfg *Config) { cfg.SnapshotBytes = 4 << 10 }

func (c *cluster) add(name string) *node {
	n := &node{c: c}
	n.config = Config{
		Name: name, DataDir: c.t.TempDir(), RaftAddr: testcluster.FreeAddr(c.t), HTTPAddr: name + ":1", QuotaBytes: 1 << 30,
		Logger: slog.New(slog.NewTextHandler(&n.logged, nil)),
	}
	n.config.Storage.BeforeWrite = func(string) error {
		if f := n.disk.Load(); f != nil {
			return (*f)()
		}
		return nil
	}
	c.nodes = append(c.nodes, n)
	c.t.Cleanup(func() {
		if n.crash(); c.t.Failed() {
			c.t.Logf("log of %s:\n%s", name, &n.logged)
		}
	})
	return n
}

// joiner prepares a node that joins through another.
func (c *cluster) joiner(name string, through *node) *node {
	n, addr := c.add(name), through.config.RaftAddr
	n.config.Discover = func(context.Context) ([]string, error) { return []string{addr}, nil }
	return n
}

func start(nodes ...*node) {
	for _, n := range nodes {
		if err := n.start(); err != nil {
			n.c.t.Fatal(err)
		}
	}
}

func (n *node) start() (err error) {
	cfg := n.config
	n.c.until("a free port", func() bool {
		cfg.Listener, err = net.Listen("tcp", cfg.RaftAddr)
		return err == nil
	})
	cfg.Metrics = prometheus.NewRegistry()
	cfg.dial = func(ctx context.Context, _, to string) (net.Conn, error) { return n.c.dial(ctx, cfg.RaftAddr, to) }
	n.Replica, err = Start(cfg)
	return err
}

// isRefused checks that the server does not start, and why.
func (n *node) isRefused(why string) {
	n.c.t.Helper()
	if err := n.start(); err == nil || !strings.Contains(err.Error(), why) {
		n.c.t.Fatalf("%s started with %v; want %q", n.config.Name, err, why)
	}
}

// copyFolder returns a copy of the folder of a server that is down.
func (n *node) copyFolder() string {
	dir := n.c.t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(n.config.DataDir)); err != nil {
		n.c.t.Fatal(err)
	}
	return dir
}

func ready(nodes ...*node) {
	for _, n := range nodes {
		n.c.t.Helper()
		testcluster.Eventually(n.c.t, n.config.Name+" to be ready", n.Ready)
	}
}

// crash stops the node with no handover.
func (n *node) crash() {
	if n.Replica != nil {
		n.net.Close()
		_ = n.Close() // a hung disk makes this fail
	}
}

func (n *node) wipe() {
	n.crash()
	n.config.DataDir = n.c.t.TempDir()
}

func (n *node) setDisk(beforeWrite func() error) { n.disk.Store(&beforeWrite) }

// hangDisk blocks the node's writes until release is called, or the test ends.
func (n *node) hangDisk() (release func()) {
	hung := make(chan struct{})
	n.setDisk(func() error { <-hung; return nil })
	release = sync.OnceFunc(func() { close(hung) })
	n.c.t.Cleanup(release)
	return release
}

func (n *node) answers(other *node) bool {
	_, err := n.reportOf(n.ctx, other.self)
	return err == nil
}

// stopsWith waits until the node has stopped by itself, and checks its message.
func (n *node) stopsWith(parts ...string) {
	n.c.t.Helper()
	n.c.until(n.config.Name+" to stop", func() bool { return n.Err() != nil })
	for _, part := range parts {
		if got := n.Err().Error(); !strings.Contains(got, part) || strings.Contains(got, "\n") {
			n.c.t.Errorf("%s stopped with %q; want one line with %q", n.config.Name, got, part)
		}
	}
}

func (n *node) logs(text string) {
	n.c.t.Helper()
	n.c.until(fmt.Sprintf("%s to log %q", n.config.Name, text), func() bool { return strings.Contains(n.logged.String(), text) })
}

// do applies one operation, and returns its reply or any refusal.
func (n *node) do(op api.Op) (any, error) {
	outcome, err := n.Submit(n.c.t.Context(), fsm.Command{Ops: []api.Op{op}})
	switch {
	case err != nil:
		return nil, err
	case outcome.Results[0].Err != nil:
		return nil, outcome.Results[0].Err
	}
	return outcome.Results[0].Reply, nil
}

// assigns checks that name gets the nth tag, riding out elections.
func (n *node) assigns(name string, nth int) {
	n.c.t.Helper()
	var reply any
	testcluster.Eventually(n.c.t, "a tag for "+name, func() (err error) {
		reply, err = n.do(api.AssignTag{Name: &name})
		return err
	})
	if got := reply.(api.Tag).Tag; got != api.FirstTag+uint32(nth) {
		n.c.t.Fatalf("on %s, %q got the tag %d, not %d", n.config.Name, name, got, api.FirstTag+nth)
	}
}

// fill assigns the tags from one position up to another, in an entry each.
func (n *node) fill(from, to int) {
	n.c.t.Helper()
	for i := from; i < to; i++ {
		n.assigns(fmt.Sprint("tag-", i), i)
	}
}

// keepBusy writes through the node until stop is called.
func (n *node) keepBusy(writers int) (stop func()) {
	ctx, cancel := context.WithCancel(n.c.t.Context())
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for pause(ctx, time.Millisecond) {
				_, _ = n.Submit(ctx, fsm.Command{Ops: []api.Op{api.CreateName{}}}) // faults are expected
			}
		})
	}
	return func() { cancel(); writing.Wait() }
}

func (c *cluster) until(what string, holds func() bool) {
	c.t.Helper()
	testcluster.Eventually(c.t, what, func() error {
		if holds() {
			return nil
		}
		return errors.New("not yet")
	})
}

// roles waits for a leader, and returns it and all other nodes.
func (c *cluster) roles() (leader *node, rest []*node) {
	c.t.Helper()
	c.until("a leader", func() bool {
		for i, n := range c.nodes {
			if n.Replica != nil && n.view.Load().lead != nil && n.Ready() == nil && n.view.Load().lead != nil {
				leader, rest = n, slices.Delete(slices.Clone(c.nodes), i, i+1)
			}
		}
		return leader != nil
	})
	return leader, rest
}

// whole waits until exactly these nodes are the voters, with equal states.
func whole(nodes ...*node) {
	t := nodes[0].c.t
	t.Helper()
	ready(nodes...)
	testcluster.Eventually(t, "equal states", func() error {
		v, err := nodes[0].Verify(t.Context())
		if err == nil && (!v.Equal || len(v.Servers) != len(nodes)) {
			err = fmt.Errorf("%+v", v)
		}
		return err
	})
}

func (c *cluster) link(from, to string) *link {
	key := [2]string{from, to}
	if c.links[key] == nil {
		c.links[key] = new(link)
	}
	return c.links[key]
}

func (c *cluster) dial(ctx context.Context, from, to string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.link(from, to)
	if l.fault != nil {
		conn.Close()
		return nil, l.fault
	}
	l.conns = append(l.conns, conn)
	return conn, nil
}

// cut breaks the links between n and others, both ways. A nil fault heals them.
func (n *node) cut(fault error, others ...*node) {
	n.c.mu.Lock()
	defer n.c.mu.Unlock()
	for _, other := range others {
		here, there := n.config.RaftAddr, other.config.RaftAddr
		for _, l := range []*link{n.c.link(here, there), n.c.link(there, here)} {
			for _, conn := range l.conns {
				conn.Close()
			}
			*l = link{fault: fault}
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func wantCode(t *testing.T, what string, err error, code api.Code) {
	t.Helper()
	if !errors.Is(err, code) {
		t.Fatalf("%s: got %v, want %s", what, err, code)
	}
}

//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A system is a kind of server.
type system interface {
	fmt.Stringer
	// command returns the command line of a server, and writes what it reads.
	command(c *cluster, n *node) ([]string, error)
	// probe fails unless the node is ready to serve.
	probe(ctx context.Context, n *node) (leads bool, err error)
	// fill adds count new names in bulk, and checks that they are there.
	fill(ctx context.Context, c *cluster, count int) error
	// outlast returns a client whose writes ride out the loss of the leader.
	outlast(ctx context.Context, c *cluster, leader *node) (*driver, error)
}

// A cluster is three nodes of one system.
type cluster struct {
	system
	nodes []*node
	flags []string // added to the command line of a server that starts

	names atomic.Uint64 // how many have been used
	ids   ledger
}

type node struct {
	*process
	id                  int // from 1
	dir                 string
	client, peer, spare string // host:port; the last is for ZooKeeper's elections, or a proxy
}

// All of 127/8 is local, so the benchmark has an address to itself. Its ports lie
// below the ephemeral range, so that none is taken while its node is down.
var (
	host      = fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
	portsUsed atomic.Int32
)

func freeAddr() string {
	for {
		port := 10000 + int(portsUsed.Add(1))
		addr := net.JoinHostPort(host, strconv.Itoa(port))
		// With no port to be had, the server's log will say why.
		if ln, err := net.Listen("tcp", addr); err == nil && ln.Close() == nil || port > 30000 {
			return addr
		}
	}
}

// withCluster runs f against a new cluster, which it then removes.
func (b *bench) withCluster(ctx context.Context, s system, f func(*cluster) error) error {
	dir, err := os.MkdirTemp(b.dir, "run-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c := &cluster{system: s}
	for id := 1; id <= 3; id++ {
		n := &node{id: id, dir: filepath.Join(dir, strconv.Itoa(id))}
		n.client, n.peer, n.spare = freeAddr(), freeAddr(), freeAddr()
		c.nodes = append(c.nodes, n)
	}
	defer c.kill()
	if err = c.start(ctx, c.nodes...); err == nil {
		err = f(c)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w%s", err, c.logTails())
	}
	return err
}

// start starts the nodes and waits until they are ready.
func (c *cluster) start(ctx context.Context, nodes ...*node) error {
	for _, n := range nodes {
		args, err := c.command(c, n)
		if err != nil {
			return err
		}
		if n.process, err = spawn(append(args, c.flags...), n.dir+".log"); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	for _, n := range nodes {
		err := eventually(ctx, 10*time.Millisecond, func() error {
			if slices.ContainsFunc(nodes, (*node).ended) {
				cancel(errors.New("a node exited"))
			}
			_, err := c.probe(ctx, n)
			return err
		})
		if err != nil {
			return fmt.Errorf("start node %d: %w", n.id, err)
		}
	}
	return nil
}

func (c *cluster) kill() {
	for _, n := range c.nodes {
		if n.process != nil {
			n.kill()
		}
	}
}

func (c *cluster) leader(ctx context.Context) (leader *node, err error) {
	err = eventually(ctx, 10*time.Millisecond, func() error {
		for _, leader = range c.nodes {
			if leads, err := c.probe(ctx, leader); err == nil && leads {
				return nil
			}
		}
		return errors.New("no node leads")
	})
	return leader, err
}

func (c *cluster) others(but *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n == but })
}

func addrs(nodes ...*node) (clients []string) {
	for _, n := range nodes {
		clients = append(clients, n.client)
	}
	return clients
}

// newName returns a name that the cluster has not seen.
func (c *cluster) newName() string { return nameOf(c.names.Add(1)) }

func nameOf(i uint64) string { return "name-" + strconv.FormatUint(1e9+i, 10) }

// cpu returns the time that all nodes have run.
func (c *cluster) cpu() (total time.Duration, err error) {
	for _, n := range c.nodes {
		used, err := n.cpu()
		if err != nil {
			return 0, err
		}
		total += used
	}
	return total, nil
}

// largest returns the greatest of the nodes' sizes.
func (c *cluster) largest(size func(*node) (float64, error)) (most float64, err error) {
	for _, n := range c.nodes {
		s, err := size(n)
		if err != nil {
			return 0, err
		}
		most = max(most, s)
	}
	return most, nil
}

func (c *cluster) logTails() string {
	var tails strings.Builder
	for _, n := range c.nodes {
		text, _ := os.ReadFile(n.dir + ".log") // a node that never ran has none
		fmt.Fprintf(&tails, "\n--- the end of node %d's log:\n%s", n.id, text[max(0, len(text)-1500):])
	}
	return tails.String()
}

var prober = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (n *node) get(ctx context.Context, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.client+path, nil)
	if err != nil {
		return nil, err
	}
	return exchange(prober.Do, req)
}

// exchange returns the body of a reply, which must be a success.
func exchange(send func(*http.Request) (*http.Response, error), req *http.Request) ([]byte, error) {
	resp, err := send(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", req.Method, req.URL, resp.Status, body)
	}
	return body, err
}

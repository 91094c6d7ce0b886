// Package testcluster runs real nsd processes on loopback, for tests and
// benchmarks.
package testcluster

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nsd/nsd/client"
)

// T is the part of [testing.TB] that a cluster needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Cleanup(func())
	TempDir() string
	Failed() bool
}

// Config describes a cluster.
type Config struct {
	Nodes  int      // the number of founders
	Binary string   // every node's program; by default, that of [Binary]
	Flags  []string // added to every node's command line

	// Token and TLS are what a caller needs if Flags secure the cluster.
	Token string
	TLS   *tls.Config
	// CA, if set, gives each node a certificate for both ports, and sets TLS.
	CA *CA
}

// A Cluster is a set of nodes named n1, n2 and so on. They are killed when the
// test ends, and their logs are shown if it failed.
type Cluster struct {
	Nodes []*Node

	t      T
	config Config
	dir    string
	http   *http.Client
}

// Start runs a cluster of n nodes and waits until all are ready.
func Start(t T, n int, flags ...string) *Cluster {
	t.Helper()
	c := New(t, Config{Nodes: n, Flags: flags})
	c.StartAll()
	c.WaitReady()
	return c
}

// New lays out a cluster and starts nothing, so that a test can first change
// its nodes: to put proxies between them, say.
func New(t T, config Config) *Cluster {
	t.Helper()
	if config.CA != nil {
		config.TLS = config.CA.ClientTLS()
	}
	if config.Binary == "" {
		config.Binary = Binary(t)
	}
	c := &Cluster{t: t, config: config, dir: t.TempDir()}
	c.http = &http.Client{
		Timeout:   5 * time.Second,
		Transport: &http.Transport{TLSClientConfig: config.TLS.Clone(), DisableKeepAlives: true},
	}
	t.Cleanup(c.close)
	var peers []string
	for range config.Nodes {
		n := c.Add()
		peers = append(peers, n.ID+"="+n.Raft)
	}
	if len(peers) > 1 {
		for _, n := range c.Nodes {
			n.Peers = strings.Join(peers, ",")
		}
	}
	return c
}

// Add lays out one more node. Set its Join, then start it.
func (c *Cluster) Add() *Node {
	c.t.Helper()
	id := fmt.Sprint("n", len(c.Nodes)+1)
	n := &Node{
		ID:      id,
		Binary:  c.config.Binary,
		Dir:     filepath.Join(c.dir, id),
		HTTP:    FreeAddr(c.t),
		Raft:    FreeAddr(c.t),
		Flags:   slices.Clone(c.config.Flags),
		cluster: c,
		logPath: filepath.Join(c.dir, id+".log"),
	}
	if ca := c.config.CA; ca != nil {
		cert, key, trusted := n.Dir+".crt", n.Dir+".key", n.Dir+".ca"
		ca.WriteFiles(cert, key, trusted)
		n.Flags = append(n.Flags, "--tls-cert", cert, "--tls-key", key, "--tls-ca", trusted)
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// StartAll starts every node that is down.
func (c *Cluster) StartAll() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Start()
		}
	}
}

// KillAll kills every node at once, as a power cut would.
func (c *Cluster) KillAll() {
	for _, n := range c.Nodes {
		if p := n.process.Load(); p != nil {
			_ = p.cmd.Process.Kill() // fails only if it has ended
		}
	}
	for _, n := range c.Nodes {
		n.Kill()
	}
}

// Live returns the nodes that are running and not paused.
func (c *Cluster) Live() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Running() || n.paused.Load() })
}

// Others returns every node but one.
func (c *Cluster) Others(but *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n == but })
}

// Addrs returns the HTTP addresses of all nodes.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.HTTP)
	}
	return addrs
}

// Client returns a new client of the whole cluster, closed when the test ends.
func (c *Cluster) Client() *client.Client {
	c.t.Helper()
	cl, err := client.New(client.Config{Addrs: c.Addrs(), Token: c.config.Token, TLS: c.config.TLS, Patience: Patience})
	if err != nil {
		c.t.Fatalf("make a client: %v", err)
	}
	c.t.Cleanup(func() { cl.Close() })
	return cl
}

// close also fails the test if a node crashed, which its peers may have hidden.
func (c *Cluster) close() {
	c.KillAll()
	crashed := slices.IndexFunc(c.Nodes, func(n *Node) bool {
		log := "\n" + n.Log()
		return strings.Contains(log, "\nWARNING: DATA RACE") ||
			strings.Contains(log, "\npanic: ") || strings.Contains(log, "\nfatal error: ")
	})
	if crashed >= 0 || c.t.Failed() {
		for _, n := range c.Nodes {
			c.t.Logf("log of %s (%s):\n%s", n.ID, n.HTTP, lastLines(n.Log(), 300))
		}
	}
	if crashed >= 0 {
		c.t.Fatalf("%s panicked or had a data race; see its log", c.Nodes[crashed].ID)
	}
}

func lastLines(text string, n int) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "")
}

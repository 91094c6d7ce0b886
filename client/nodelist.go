package client

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
)

const (
	// A server's status is asked for again after trustFor, which is how servers
	// that join are found, or sooner if the cluster was still forming.
	trustFor        = 30 * time.Second
	trustForForming = 100 * time.Millisecond
	// A server that fails is the last choice for a time that doubles while it
	// keeps failing, since an advertised address may never be reachable from here.
	firstPenalty = 2 * time.Second
	maxPenalty   = 2 * time.Minute
)

// A node is one address of a server.
type node struct {
	scheme, addr string
	seed         bool                      // configured, not discovered
	site         *site                     // of a state folder's server, or else nil
	handshaking  chan struct{}             // held by the caller that asks for its status
	aliveAt      atomic.Pointer[time.Time] // of its latest reply
	probing      atomic.Bool
	open         openAttempts

	// The nodeList's lock guards the rest.
	advertised     string // its cluster's name for it, which a seed's addr may not be
	trustedUntil   time.Time
	failure        error // the latest, if it has not served since
	failedAt       time.Time
	penalty        time.Duration
	penalizedUntil time.Time
}

func newNode(scheme, addr string, seed bool) *node {
	return &node{scheme: scheme, addr: addr, seed: seed, advertised: addr, handshaking: make(chan struct{}, 1)}
}

func (n *node) sameServer(other *node) bool { return n.advertised == other.advertised }

func (n *node) isLoopback() bool {
	host, _, _ := net.SplitHostPort(n.addr)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// A nodeList is what the client knows of its cluster.
type nodeList struct {
	mu        sync.Mutex
	nodes     []*node // the seeds come first, and stay
	connected bool    // whether any server has given its status
	clusterID string
	leader    string    // an advertised address
	listedAt  time.Time // when a server with a leader last listed the others
}

func (r *nodeList) addSeed(scheme, addr string) {
	if !r.has(addr) {
		r.nodes = append(r.nodes, newNode(scheme, addr, true))
	}
}

// replace forgets all nodes, and returns them.
func (r *nodeList) replace(nodes []*node) (old []*node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, r.nodes = r.nodes, nodes
	return old
}

func (r *nodeList) has(addr string) bool {
	return slices.ContainsFunc(r.nodes, func(n *node) bool { return n.addr == addr })
}

// pick returns the best server that was not tried, or nil. Best is the leader,
// unless the request is local, and then the first that has not failed lately.
// Another address of a server that was tried comes after the other servers.
func (r *nodeList) pick(tried []*node, local bool) *node {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	rank := func(n *node) int {
		switch {
		case now.Before(n.penalizedUntil):
			return 3 + int(n.penalty/firstPenalty)
		case slices.ContainsFunc(tried, n.sameServer):
			return 2
		case local && n.seed, !local && n.advertised == r.leader:
			return 0
		case n.failure == nil:
			return 1
		}
		return 2
	}
	var best *node
	for _, n := range r.nodes {
		if !slices.Contains(tried, n) && (best == nil || rank(n) < rank(best)) {
			best = n
		}
	}
	return best
}

// best returns the count best servers. It counts round and round, so that one is
// always left out.
func (r *nodeList) best(count int) (nodes []*node) {
	for range count {
		nodes = append(nodes, r.pick(nodes, false))
		if r.pick(nodes, false) == nil {
			return r.best(count % len(nodes))
		}
	}
	return nodes
}

// learn takes in the status that n gave, unless n is of another cluster.
func (r *nodeList) learn(n *node, status api.Status) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.connected = true
	if status.ClusterID == "" { // not yet part of any cluster, so it has nothing to teach
		return nil
	}
	if r.clusterID = cmp.Or(r.clusterID, status.ClusterID); status.ClusterID != r.clusterID {
		return otherCluster{status.ClusterID, r.clusterID}
	}
	trust := trustFor
	for _, server := range status.Servers {
		if server.HTTP == "" {
			trust = trustForForming
			continue
		}
		if server.ID == status.ID {
			n.advertised = server.HTTP
		}
		if server.ID == status.Leader {
			r.leader = server.HTTP
		}
		if !r.has(server.HTTP) && n.site == nil {
			r.nodes = append(r.nodes, newNode(n.scheme, server.HTTP, false))
		}
	}
	if status.Leader == "" || status.State == api.Joining {
		trust = trustForForming
	}
	if trust == trustFor { // a server that is cut off or behind may have an old list
		r.listedAt = time.Now()
		r.nodes = slices.DeleteFunc(r.nodes, func(n *node) bool {
			return !n.seed && !slices.ContainsFunc(status.Servers, func(s api.Server) bool { return s.HTTP == n.addr })
		})
	}
	n.trustedUntil = time.Now().Add(trust)
	return nil
}

// hint takes in the leader that a reply of n's named.
func (r *nodeList) hint(n *node, leader string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if leader != r.leader && time.Now().Before(n.trustedUntil) {
		r.leader = leader
		r.refresh()
	}
}

// follow takes in the leader that answered a heartbeat: the one that n named, or else n.
func (r *nodeList) follow(n *node, leader string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leader = cmp.Or(leader, n.advertised); !r.has(r.leader) {
		r.listedAt = time.Time{}
		r.refresh()
	}
}

// doubts reports whether even a heartbeat should ask n for its status first: the list is
// old, or the connection to n has failed, and then one caller tries it for all.
func (r *nodeList) doubts(n *node) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, unreachable := errors.AsType[*net.OpError](n.failure)
	return unreachable || time.Since(r.listedAt) >= trustFor
}

// refresh makes the next request to each server ask for its status first.
func (r *nodeList) refresh() {
	for _, n := range r.nodes {
		n.trustedUntil = time.Time{}
	}
}

func (r *nodeList) served(n *node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n.failure, n.penalty, n.penalizedUntil = nil, 0, time.Time{}
}

func (r *nodeList) failed(n *node, err error) {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	n.failure, n.failedAt, n.trustedUntil = err, now, time.Time{}
	if now.After(n.penalizedUntil) { // many calls that fail together count once
		n.penalty = min(max(2*n.penalty, firstPenalty), maxPenalty)
		n.penalizedUntil = now.Add(n.penalty)
		r.refresh()
	}
}

func (r *nodeList) trusts(n *node) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Before(n.trustedUntil)
}

// failureSince returns n's latest failure if that came after t.
func (r *nodeList) failureSince(n *node, t time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n.failedAt.After(t) {
		return n.failure
	}
	return nil
}

func (r *nodeList) cluster() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clusterID
}

func (r *nodeList) hasConnected() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.connected
}

func (r *nodeList) others(n *node) []*node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.nodes), func(other *node) bool { return other == n })
}

// lastFailures describes the servers' latest failures, for a call that ended before
// it had any of its own.
func (r *nodeList) lastFailures() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var failures []failure
	for _, n := range r.nodes {
		if n.failure != nil {
			failures = append(failures, failure{n, n.failure})
		}
	}
	return describe(failures)
}

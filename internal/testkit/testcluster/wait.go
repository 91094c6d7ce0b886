package testcluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/nsd/nsd/api"
)

// Patience bounds every wait. It is long because it only catches hangs.
const Patience = time.Minute

// Eventually polls check until it returns nil, and fails the test with its last
// error if it never does.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// WaitReady waits until every live node is ready.
func (c *Cluster) WaitReady() {
	c.t.Helper()
	for _, n := range c.Live() {
		n.WaitReady()
	}
}

// Leader waits until a live node leads, in a term that no live node has passed.
func (c *Cluster) Leader() (leader *Node) {
	c.t.Helper()
	Eventually(c.t, "a leader", func() error {
		leader = nil
		var leaderTerm, lastTerm uint64
		for _, n := range c.Live() {
			status, err := n.Status()
			if err != nil {
				continue // it may not listen yet
			}
			lastTerm = max(lastTerm, status.Term)
			if status.State == api.Leader && status.Term >= leaderTerm {
				leader, leaderTerm = n, status.Term
			}
		}
		if leader == nil || leaderTerm < lastTerm {
			return fmt.Errorf("no live node leads in term %d", lastTerm)
		}
		return nil
	})
	return leader
}

// WaitEqual waits until all live nodes are at one index, and returns their
// hash. Two hashes for one index fail the test at once.
func (c *Cluster) WaitEqual() (hash api.Hash) {
	c.t.Helper()
	seen := map[uint64]string{}
	Eventually(c.t, "all nodes to reach one index", func() error {
		indexes := map[uint64][]string{}
		for _, n := range c.Live() {
			if err := n.Get("/v1/hash", &hash); err != nil {
				return err
			}
			if other, ok := seen[hash.Index]; ok && other != hash.Hash {
				c.t.Fatalf("at index %d, %s has the hash %s and another node %s", hash.Index, n.ID, hash.Hash, other)
			}
			seen[hash.Index] = hash.Hash
			indexes[hash.Index] = append(indexes[hash.Index], n.ID)
		}
		switch len(indexes) {
		case 0:
			return errors.New("no node is live")
		case 1:
			return nil
		}
		return fmt.Errorf("nodes by index: %v", indexes)
	})
	return hash
}

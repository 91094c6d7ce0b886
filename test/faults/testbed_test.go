package faults

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const founders, maxServers = 3, 5

type node = testcluster.Node

// A testbed is a cluster whose nodes are reached only through a network.
type testbed struct {
	t       *testing.T
	cluster *testcluster.Cluster
	net     *network
	admin   *client.Client
	http    map[*node]string // as advertised

	members []*node        // the other nodes are down and empty
	down    map[*node]bool // the members that a fault has stopped
}

func newTestbed(t *testing.T, seed uint64, a access, flags ...string) *testbed {
	b := &testbed{t: t, net: newNetwork(t, seed), http: map[*node]string{}, down: map[*node]bool{}}
	b.cluster = testcluster.New(t, testcluster.Config{Flags: append(a.flags, flags...), Token: a.token, CA: a.ca})
	fromPeer := fromHandshake
	if a.ca != nil {
		fromPeer = fromTLSHandshake(a.ca.PeerTLS())
	}
	var peers []string
	for i := range maxServers {
		n := b.cluster.Add()
		raft := b.net.proxy(n.ID, n.Raft, fromPeer)
		b.http[n] = b.net.proxy(n.ID, n.HTTP, fromOutside)
		n.Flags = append(n.Flags, "--advertise-raft", raft, "--advertise-http", b.http[n])
		if i < founders {
			b.members, peers = append(b.members, n), append(peers, n.ID+"="+raft)
		}
	}
	for _, n := range b.members {
		n.Peers = strings.Join(peers, ",")
		n.Start()
	}
	b.admin = newClient(t, a, b.addrs())
	b.awaitWhole()
	return b
}

// addrs returns where callers reach the nodes, members or not.
func (b *testbed) addrs() (addrs []string) {
	for _, n := range b.cluster.Nodes {
		addrs = append(addrs, b.http[n])
	}
	return addrs
}

// live returns the members that are neither down nor paused.
func (b *testbed) live() []*node {
	return slices.DeleteFunc(b.cluster.Live(), func(n *node) bool { return !slices.Contains(b.members, n) })
}

// leader returns the live member that leads in the latest term, or nil.
func (b *testbed) leader() (leader *node) {
	var term uint64
	for _, n := range b.live() {
		if s, err := n.Status(); err == nil && s.State == api.Leader && s.Term > term {
			leader, term = n, s.Term
		}
	}
	return leader
}

func (b *testbed) term() uint64 {
	status, err := b.cluster.Leader().Status()
	if err != nil {
		b.t.Fatal(err)
	}
	return status.Term
}

func (b *testbed) kill(n *node) {
	b.checkRunning()
	b.down[n] = true
	n.Kill()
}

// checkRunning fails the test if a member has stopped by itself.
func (b *testbed) checkRunning() {
	for _, n := range b.members {
		if !n.Running() && !b.down[n] {
			b.t.Fatalf("%s stopped by itself", n.ID)
		}
	}
}

// heal undoes every fault that lasts.
func (b *testbed) heal() {
	b.checkRunning()
	b.net.heal()
	for _, n := range b.members {
		if b.down[n] {
			n.Start()
		} else {
			n.Resume()
		}
	}
	clear(b.down)
}

// awaitWhole waits until every member is ready, and knows all the members, and
// no others, as voters. Only then may a disk be wiped or a server changed.
func (b *testbed) awaitWhole() {
	want := slices.Sorted(slices.Values(names(b.members...)))
	for _, n := range b.members {
		testcluster.Eventually(b.t, n.ID+" to be in a whole cluster", func() error {
			b.checkRunning()
			if err := n.Get("/readyz", nil); err != nil {
				return err
			}
			status, err := n.Status()
			isVoter := func(s api.Server, id string) bool { return s.Voter && s.ID == id }
			if err == nil && !slices.EqualFunc(status.Servers, want, isVoter) {
				return fmt.Errorf("it lists %v, and the members are %v", status.Servers, want)
			}
			return err
		})
	}
}

// pointAtCluster gives an empty node the flags to find the members with. A
// founder keeps --peers while that leads to one.
func (b *testbed) pointAtCluster(n *node) {
	others := without(b.members, n)
	if n.Peers != "" && slices.ContainsFunc(others, func(o *node) bool { return o.Peers != "" }) {
		return
	}
	var addrs []string
	for _, o := range others {
		addrs = append(addrs, b.http[o])
	}
	n.Peers, n.Join = "", strings.Join(addrs, ",")
}

// compareHashes asks the cluster to verify itself, and then each node alone.
func (b *testbed) compareHashes() api.Hash {
	b.awaitWhole()
	testcluster.Eventually(b.t, "cluster verify to find all equal", func() error {
		v, err := b.admin.Verify(b.t.Context())
		if err == nil && !v.Equal {
			err = fmt.Errorf("%+v", v)
		}
		return err
	})
	return b.cluster.WaitEqual()
}

func (b *testbed) snapshotsSent() (count int) {
	for _, n := range b.cluster.Nodes {
		count += strings.Count(n.Log(), "sending a snapshot")
	}
	return count
}

// awaitRise waits until a figure of a node has risen by so much.
func (b *testbed) awaitRise(n *node, by uint64, figure func(*node) (uint64, error)) {
	before, err := figure(n)
	if err != nil {
		b.t.Fatal(err)
	}
	testcluster.Eventually(b.t, n.ID+" to go on", func() error {
		time.Sleep(50 * time.Millisecond) // the metrics page is costly
		now, err := figure(n)
		if err == nil && now < before+by {
			err = fmt.Errorf("it has gone from %d to %d, not to %d", before, now, before+by)
		}
		return err
	})
}

func appliedIndex(n *node) (uint64, error) {
	status, err := n.Status()
	return status.AppliedIndex, err
}

var snapshotCount = regexp.MustCompile(`(?m)^nsd_snapshot_duration_seconds_count (\d+)$`)

// snapshotsTaken counts a node's snapshots since it started.
func snapshotsTaken(n *node) (uint64, error) {
	page, err := n.Read("/metrics")
	match := snapshotCount.FindSubmatch(page)
	if match == nil {
		return 0, errors.Join(errors.New("its metrics count no snapshots"), err)
	}
	return strconv.ParseUint(string(match[1]), 10, 64)
}

func names(nodes ...*node) (ids []string) {
	for _, n := range nodes {
		ids = append(ids, n.ID)
	}
	return ids
}

func without(nodes []*node, these ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return slices.Contains(these, n) })
}

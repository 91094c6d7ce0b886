package replica

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
)

// A heldSnapshot is an InstallSnapshot that the network has yet to deliver.
type heldSnapshot struct {
	from *node
	req  raft.InstallSnapshotRequest
	data []byte
}

func holdSnapshot(leader *node) heldSnapshot {
	t := leader.c.t
	taken := leader.raft.Snapshot()
	if err := taken.Error(); err != nil {
		t.Fatal(err)
	}
	meta, file, err := taken.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		t.Fatal(err)
	}
	return heldSnapshot{leader, raft.InstallSnapshotRequest{
		RPCHeader: leader.self.header(), SnapshotVersion: meta.Version, Term: leader.raft.CurrentTerm(),
		LastLogIndex: meta.Index, LastLogTerm: meta.Term, Size: meta.Size,
		Configuration: raft.EncodeConfiguration(meta.Configuration), ConfigurationIndex: meta.ConfigurationIndex,
	}, data}
}

func (s heldSnapshot) deliver(to *node) {
	var resp raft.InstallSnapshotResponse
	err := s.from.trans.NetworkTransport.InstallSnapshot(to.self.ID, to.self.address(), &s.req, &resp, bytes.NewReader(s.data))
	if err != nil || !resp.Success {
		to.c.t.Fatalf("the leader would send the snapshot again: got %+v, %v", resp, err)
	}
}

// staysPut checks that a message takes a node's state and servers no step back.
func (n *node) staysPut(deliver func()) {
	n.c.t.Helper()
	index, servers := n.machine.Index(), n.servers()
	deliver()
	if n.machine.Index() < index || !slices.Equal(n.servers(), servers) {
		n.c.t.Fatalf("it went from index %d and %v to %d and %v", index, servers, n.machine.Index(), n.servers())
	}
}

func TestALateSnapshotSetsNothingBack(t *testing.T) {
	c := found(t, 3, calm)
	leader, follower := c.nodes[0], c.nodes[2]
	leader.fill(0, 5)
	late := holdSnapshot(leader)
	start(c.joiner("d", leader), c.joiner("e", leader))
	leader.fill(5, 10)
	whole(c.nodes...)
	follower.staysPut(func() { late.deliver(follower) })

	// After a restart Raft knows of no commit, and only the log has the entries.
	follower.crash()
	follower.cut(silent, c.nodes...)
	start(follower)
	late.from = follower
	follower.staysPut(func() { late.deliver(follower) })
	follower.cut(nil, c.nodes...)
	follower.assigns("after", 10)
	whole(c.nodes...)
}

func TestALateFirstAppendSetsNothingBack(t *testing.T) {
	c := foundToGrow(t, snapshotsOften)
	leader, first := c.nodes[0], new(raft.Log)
	if err := leader.store.Log.GetLog(1, first); err != nil {
		t.Fatal(err)
	}
	leader.fill(0, 200)
	c.until("the log to be trimmed", func() bool { return trimmedPast(1, leader) })
	joiner := c.joiner("b", leader)
	start(joiner)
	whole(c.nodes...)

	// The next one gets a snapshot, and then no entry but the late one.
	next := c.joiner("c", leader)
	c.link(leader.config.RaftAddr, next.config.RaftAddr).fault = rejected
	start(next)
	c.until("it to find the cluster", func() bool { return joiner.answers(next) })
	held := holdSnapshot(leader)
	held.from = joiner
	held.deliver(next)
	next.staysPut(func() {
		req := raft.AppendEntriesRequest{RPCHeader: leader.self.header(), Term: held.req.Term, Entries: []*raft.Log{first}}
		if err := joiner.trans.NetworkTransport.AppendEntries(next.self.ID, next.self.address(), &req, new(raft.AppendEntriesResponse)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestASnapshotThatStallsHoldsUpNoLaterMessage(t *testing.T) {
	c := found(t, 3, calm)
	leader, follower := c.nodes[0], c.nodes[2]
	follower.cut(silent, leader)
	leader.fill(0, 5)
	held := holdSnapshot(leader)
	body, sender := io.Pipe()
	defer sender.Close()
	go follower.trans.receive(raft.RPC{Command: &held.req, Reader: body, RespChan: make(chan raft.RPCResponse, 1)})
	if _, err := sender.Write(held.data[:10]); err != nil {
		t.Fatal(err)
	}
	follower.cut(nil, leader)
	whole(c.nodes...)
}

func TestALateHandoverUnseatsNobody(t *testing.T) {
	c := found(t, 3, calm)
	old, target, third := c.nodes[0], c.nodes[1], c.nodes[2]
	if _, err := old.Transfer(t.Context(), target.config.Name); err != nil {
		t.Fatal(err)
	}
	ready(c.nodes...)
	term := target.raft.CurrentTerm()
	for _, n := range []*node{target, third} {
		req := raft.TimeoutNowRequest{RPCHeader: old.self.header()}
		if err := old.trans.TimeoutNow(n.self.ID, n.self.address(), &req, new(raft.TimeoutNowResponse)); err == nil {
			t.Errorf("%s took it", n.config.Name)
		}
	}
	if whole(c.nodes...); target.raft.CurrentTerm() != term {
		t.Error("there was an election")
	}
}

func TestALateApplicationBringsNoRemovedServerBack(t *testing.T) {
	c := foundToGrow(t, calm)
	leader, gone := c.nodes[0], c.joiner("b", c.nodes[0])
	start(gone)
	ready(gone)
	gone.leaving.Store(true) // so that it does not ask, and learn that it must stop
	if err := leader.Remove(t.Context(), "b"); err != nil {
		t.Fatal(err)
	}
	_, err := leader.forwardJoin(t.Context(), joinRequest{Server: gone.self})
	wantCode(t, "its first joinRequest", err, api.NotFound)
}

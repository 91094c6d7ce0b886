package replica

import (
	"errors"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestAJoinerHasNoVoteUntilItHasCaughtUp(t *testing.T) {
	c := foundToGrow(t)
	a, b := c.nodes[0], c.joiner("b", c.nodes[0])
	a.fill(0, 5)
	// It takes the log, but applies none of it.
	a.cut(silent, b)
	start(b)
	b.applier.checkpoints.applying.Lock()
	a.cut(nil, b)
	b.logs("still catching up")
	s, listed := a.servers().byID(b.self.ID)
	state, err := b.Status().State, b.Ready()
	b.applier.checkpoints.applying.Unlock()
	if !listed || s.Voter || state != api.Joining || err == nil {
		t.Fatalf("it is listed as %+v, its state is %s, and Ready says %v", s, state, err)
	}
	whole(a, b)
	b.assigns("new", 5)
}

func TestAJoinerHearsThatItCannotBeReached(t *testing.T) {
	c := foundToGrow(t)
	b := c.joiner("b", c.nodes[0])
	c.link(c.nodes[0].config.RaftAddr, b.config.RaftAddr).fault = rejected
	start(b)
	if b.logs("at its advertised address"); len(c.nodes[0].servers()) != 1 {
		t.Error("it was added all the same")
	}
}

func TestTheIDOfARunningServerIsRefused(t *testing.T) {
	c := found(t, 3)
	founders, a, b := c.nodes, c.nodes[0], c.nodes[1]
	namesake, twin := c.joiner("b", a), c.add("b")
	start(namesake)
	namesake.stopsWith(`"b" is running at `+b.config.RaftAddr, "another --id")

	b.crash()
	twin.config.DataDir, twin.config.Peers = b.copyFolder(), b.config.Peers
	start(b)
	ready(b)
	start(twin)
	twin.stopsWith("is a copy")
	whole(founders...)
}

func TestARemovedServerStopsAndStaysOut(t *testing.T) {
	t.Parallel()
	for _, which := range []string{"the leader", "a follower", "one that is down"} {
		t.Run(which, func(t *testing.T) {
			c := found(t, 3)
			gone, rest := c.roles()
			if which != "the leader" {
				gone, rest[0] = rest[0], gone
			}
			if which == "one that is down" {
				gone.crash()
			}
			c.until("the removal", func() bool {
				err := rest[1].Remove(t.Context(), gone.config.Name)
				return err == nil || errors.Is(err, api.NotFound) // if an election hid the first answer
			})
			if which != "one that is down" {
				gone.stopsWith("was removed", "--join")
			}
			gone.crash()
			start(gone)
			gone.stopsWith("was removed")
			whole(rest...)
		})
	}
}

func TestARemovalThatWouldLoseTheQuorumIsRefused(t *testing.T) {
	c := found(t, 3, calm)
	leader, rest := c.roles()
	rest[0].crash()
	wantCode(t, "the leader", rest[1].Remove(t.Context(), leader.config.Name), api.Conflict)
	wantCode(t, "the follower that is up", leader.Remove(t.Context(), rest[1].config.Name), api.Conflict)
	wantCode(t, "a stranger", leader.Remove(t.Context(), "z"), api.NotFound)
	if h := leader.Health(t.Context()); len(h.Servers) != 3 || !h.Quorum || h.MayFail != 0 {
		t.Errorf("the health is %+v", h)
	}
}

func TestTransfer(t *testing.T) {
	c := found(t, 3, calm)
	a, b, down := c.nodes[0], c.nodes[1], c.nodes[2]
	down.crash()
	for i, step := range []struct {
		ask      *node
		to, want string
	}{{a, "b", "b"}, {a, "b", "b"}, {a, "", "a"}, {b, "b", "b"}} {
		if got, err := step.ask.Transfer(t.Context(), step.to); err != nil || got != step.want {
			t.Fatalf("step %d: got %q, %v; want %q", i, got, err, step.want)
		}
		a.fill(i, i+1)
	}
	_, err := a.Transfer(t.Context(), "c")
	wantCode(t, "to a server that is down", err, api.Conflict)
	_, err = a.Transfer(t.Context(), "z")
	wantCode(t, "to a stranger", err, api.NotFound)
	if b.Leave(); b.Status().Leader != "a" {
		t.Errorf("after leaving, b is at %+v", b.Status())
	}
}

func TestVerifyFindsAStateThatDiffers(t *testing.T) {
	c := found(t, 3, calm)
	stop := c.nodes[0].keepBusy(4)
	whole(c.nodes...)
	stop()

	b := c.nodes[1]
	ready(b)
	b.applier.checkpoints.applying.Lock()
	_, _, err := b.machine.Apply(b.machine.Index(), 0, entryOf(api.AssignTag{}))
	b.applier.checkpoints.applying.Unlock()
	if err != nil {
		t.Fatal(err)
	}
	v, err := b.Verify(t.Context())
	if err != nil || v.Equal || v.Servers[0].Hash != v.Servers[2].Hash || v.Servers[0].Hash == v.Servers[1].Hash {
		t.Errorf("got %+v, %v", v, err)
	}
}

// applicant starts a node that knows its cluster, and cannot reach it to apply.
// The leader then lists it with no vote, as admit would.
func applicant(leader *node, beforeListing func()) *node {
	c := leader.c
	n := c.joiner("new", leader)
	c.link(leader.config.RaftAddr, n.config.RaftAddr).fault = rejected
	start(n)
	c.until("it to find the cluster", func() bool { return n.ClusterID() != "" })
	n.cut(rejected, c.nodes[:len(c.nodes)-1]...)
	beforeListing()
	c.mu.Lock()
	c.link(leader.config.RaftAddr, n.config.RaftAddr).fault = nil
	c.mu.Unlock()
	leader.raft.AddNonvoter(n.self.ID, n.self.address(), 0, 0)
	c.until("it to be listed", func() bool { return len(n.servers()) == len(c.nodes) })
	return n
}

func TestAJoinerWhoseListingIsOverruledAppliesAgain(t *testing.T) {
	c := found(t, 3, calm)
	old, rest := c.roles()
	n := applicant(old, func() { old.cut(silent, rest...) })
	old.crash()
	rest[0].campaign()
	rest[0].assigns("after", 0)
	n.cut(nil, rest...)
	c.until("it to join or stop", func() bool { return n.joiner.identity.Load().Admitted || n.Err() != nil })
	if err := n.Err(); err != nil {
		t.Fatal(err)
	}
}

func TestAJoinerThatIsRemovedBeforeItHasAVoteStops(t *testing.T) {
	a := foundToGrow(t).nodes[0]
	n := applicant(a, func() {})
	a.c.until("it to apply its listing", func() bool { return n.machine.Index() == a.raft.LastIndex() })
	if err := a.Remove(t.Context(), "new"); err != nil {
		t.Fatal(err)
	}
	n.cut(nil, a)
	n.stopsWith("was removed")
}

package replica

import (
	"maps"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestFoundersStartInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"abc", "bca", "cab"} {
		t.Run(order, func(t *testing.T) {
			c := layOut(t, 3)
			first, second, last := c.nodes[order[0]-'a'], c.nodes[order[1]-'a'], c.nodes[order[2]-'a']
			start(first, second)
			for _, n := range []*node{first, second} { // a majority is not enough: the third may hold a cluster
				if err := n.joiner.findCluster(t.Context()); err == nil || n.Status().State != api.Joining {
					t.Fatalf("without the third, %s is at %+v", n.config.Name, n.Status())
				}
			}
			start(last)
			last.assigns("x", 0)
			whole(c.nodes...)
		})
	}
}

func TestAllRestartWithTheSameFlags(t *testing.T) {
	c := found(t, 3, snapshotsOften)
	a, b := c.nodes[0], c.nodes[1]
	a.fill(0, 40)
	id := a.Status().ClusterID
	for _, n := range c.nodes {
		n.crash()
	}
	start(a, b) // now a majority is enough
	b.assigns("new", 40)
	start(c.nodes[2])
	if whole(c.nodes...); b.Status().ClusterID != id {
		t.Errorf("the cluster was %s and is %s", id, b.Status().ClusterID)
	}
}

func TestFoundersWithDifferentPeersFoundNothing(t *testing.T) {
	c := layOut(t, 3)
	odd, agreed := c.nodes[2], c.nodes[2].config.Peers
	odd.config.Peers = maps.Clone(agreed)
	delete(odd.config.Peers, "a")
	start(c.nodes...)
	for _, n := range c.nodes {
		if n.logs("has other --peers"); n.Status().ClusterID != "" {
			t.Fatalf("%s has a cluster", n.config.Name)
		}
	}
	odd.crash()
	odd.config.Peers = agreed
	start(odd)
	whole(c.nodes...)
}

func TestAWipedNodeReplacesItself(t *testing.T) {
	c := found(t, 3, snapshotsOften)
	a := c.nodes[0] // the one that would found a cluster
	a.fill(0, 120)
	old, id := a.self.ID, a.Status().ClusterID
	a.wipe()
	start(a)
	whole(c.nodes...)
	a.assigns("new", 120)
	if _, listed := a.servers().byID(old); listed || a.Status().ClusterID != id {
		t.Errorf("it is at %+v with the servers %v", a.Status(), a.servers())
	}
}

func TestAWipedNodeMakesNoQuorumWithOneThatIsBehind(t *testing.T) {
	cl := found(t, 3)
	a, b, c := cl.nodes[0], cl.nodes[1], cl.nodes[2]
	c.crash()
	a.assigns("only on a and b", 0)
	a.crash()
	b.wipe()
	start(b, c)
	for _, n := range []*node{b, c} { // each is held for several election timeouts
		_, err := n.do(api.AssignTag{})
		wantCode(t, "a write on "+n.config.Name, err, api.Unavailable)
	}
	start(a)
	whole(a, b, c)
	b.assigns("next", 1)
	c.assigns("only on a and b", 0)
}

func TestANodeMovesToAnotherAddress(t *testing.T) {
	c := found(t, 3)
	leader, rest := c.roles()
	leader.crash()
	leader.config.RaftAddr, leader.config.HTTPAddr = testcluster.FreeAddr(t), "moved:1"
	id := leader.self.ID
	start(leader)
	whole(c.nodes...)
	if s, _ := rest[0].servers().byID(id); s != leader.self {
		t.Errorf("it is listed as %+v", s)
	}
}

func TestANodeThatRestartsAloneStillHoldsWhatItHad(t *testing.T) {
	c := found(t, 3)
	alone := c.nodes[0]
	alone.assigns("kept", 0)
	whole(c.nodes...)
	for _, n := range c.nodes {
		n.crash()
	}
	start(alone)
	if _, err := alone.do(api.AssignTag{Name: new("kept")}); err != nil {
		t.Error(err)
	}
	start(c.nodes[1:]...)
	alone.assigns("next", 1)
	whole(c.nodes...)
}

func TestAServerThatCouldFoundAloneHasNoCompany(t *testing.T) {
	t.Parallel()
	for flags, adjust := range map[string]func(*Config){
		"none":                 func(cfg *Config) { cfg.Peers = nil },
		"only itself as peers": func(cfg *Config) { cfg.Peers = map[string]string{cfg.Name: cfg.RaftAddr} },
	} {
		t.Run(flags, func(t *testing.T) {
			c := found(t, 1, adjust)
			a, b := c.nodes[0], c.joiner("b", c.nodes[0])
			start(b)
			b.stopsWith("takes no company", "--join b:1")

			a.crash()
			b.crash()
			a.config.Peers = map[string]string{"a": a.config.RaftAddr, "b": b.config.RaftAddr}
			start(a, b)
			whole(a, b)

			a.crash()
			adjust(&a.config)
			a.isRefused("add --join b:1")
		})
	}
}

func TestWipedFoundersFoundNothingWhileALaterServerLives(t *testing.T) {
	c := found(t, 2)
	a, b := c.nodes[0], c.nodes[1]
	later := c.joiner("later", a)
	start(later)
	whole(a, b, later)
	a.assigns("x", 0)
	a.wipe()
	b.wipe()
	c.until("the leader to go", func() bool { return !later.hasLeader() })
	start(a, b)
	for _, n := range []*node{a, b} {
		if n.logs(`later\" has a cluster`); n.ClusterID() != "" {
			t.Fatalf("%s has founded a cluster", n.config.Name)
		}
	}
	later.crash()
	whole(a, b)
}

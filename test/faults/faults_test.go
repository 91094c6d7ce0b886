package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// A fault is one kind of failure. It lasts until its round ends.
type fault struct {
	name   string
	weight int // its cards in a deck
	inject func(r *round, victim *node)
	// ready is set for a fault that must start from a whole cluster, and so come
	// first in its round. It says whether the cluster has the size for it.
	ready func(servers int) bool
}

var faults = []fault{
	{"kill", 3, (*round).kill, nil},
	{"kill-all", 1, (*round).killAll, nil},
	{"term", 1, (*round).terminate, anySize},
	{"pause", 2, (*round).pause, nil},
	{"partition", 2, (*round).partition, nil},
	{"reject", 2, (*round).reject, anySize},
	{"one-way", 2, (*round).oneWay, nil},
	{"one-link", 1, (*round).oneLink, nil},
	{"drop-replies", 2, (*round).dropReplies, nil},
	{"transfer", 2, (*round).transfer, nil},
	{"snapshot", 1, (*round).forceSnapshot, anySize},
	{"wipe", 1, (*round).wipe, anySize},
	{"join", 2, (*round).join, func(servers int) bool { return servers < maxServers }},
	{"remove", 2, (*round).remove, func(servers int) bool { return servers > founders }},
	{"miss-promotion", 1, (*round).missPromotion, func(servers int) bool { return servers == founders }},
}

func anySize(int) bool { return true }

// A round is a few faults that overlap.
type round struct {
	*testbed
	rand     *rand.Rand
	requests sync.WaitGroup // an operator's, which the faults that follow may meet
	removed  *node
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// victim returns a live member, more often than not the leader, or nil.
func (r *round) victim() *node {
	live, wantLeader := r.live(), r.rand.IntN(2) == 0
	if len(live) == 0 {
		return nil
	}
	anyone := pick(r.rand, live...)
	if leader := r.leader(); wantLeader && leader != nil {
		return leader
	}
	return anyone
}

func (r *round) killAll(*node) {
	r.checkRunning()
	r.cluster.KillAll()
	for _, n := range r.members {
		r.down[n] = true
	}
}

func (r *round) terminate(victim *node) {
	r.down[victim] = true
	victim.Stop()
}

func (r *round) pause(victim *node) { victim.Pause() }

// sides splits the nodes in two. The victim's side is at most half the members.
func (r *round) sides(victim *node) (near, far []string) {
	side := []*node{victim}
	if len(r.members) > founders && r.rand.IntN(2) == 0 {
		side = append(side, pick(r.rand, without(r.members, victim)...))
	}
	return names(side...), names(without(r.cluster.Nodes, side...)...)
}

func (r *round) cut(d damage, near, far []string) {
	r.net.damageLinks(d, near, far)
	r.net.damageLinks(d, far, near)
}

func (r *round) partition(victim *node) {
	near, far := r.sides(victim)
	r.cut(pick(r.rand, delaying, losing), near, far)
}

// reject makes a leader look dead to the others. They replace it at once, long
// before it gives up, so that for a while two nodes believe that they lead.
func (r *round) reject(victim *node) {
	if leader := r.leader(); leader != nil {
		victim = leader
	}
	r.cut(rejecting, names(victim), names(without(r.members, victim)...))
	time.Sleep(300 * time.Millisecond) // the next fault must not end that too soon
}

func (r *round) oneWay(victim *node) {
	from, to := r.sides(victim)
	if r.rand.IntN(2) == 0 {
		from, to = to, from
	}
	r.net.damageLinks(pick(r.rand, delaying, losing), from, to)
}

func (r *round) oneLink(victim *node) {
	other := pick(r.rand, without(r.members, victim)...)
	r.cut(pick(r.rand, delaying, losing, rejecting), names(victim), names(other))
}

// dropReplies loses some of all replies to callers, and of the victim's to its peers.
func (r *round) dropReplies(victim *node) {
	all := names(r.cluster.Nodes...)
	r.net.damageLinks(dropping, all, []string{outside})
	r.net.damageLinks(dropping, names(victim), all)
}

// request makes an operator's request, which the faults may well defeat.
func (r *round) request(do func(context.Context) error) {
	r.requests.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = do(ctx)
	})
}

func (r *round) transfer(*node) {
	heir := pick(r.rand, without(r.members, r.leader())...)
	r.request(func(ctx context.Context) error {
		_, err := r.admin.Transfer(ctx, heir.ID)
		return err
	})
}

// forceSnapshot cuts the victim off until the others have trimmed the entries
// that it lacks. A log keeps 64 entries, and those of one and a half snapshots.
func (r *round) forceSnapshot(victim *node) {
	others := without(r.members, victim)
	r.cut(pick(r.rand, losing, rejecting), names(victim), names(others...))
	r.awaitRise(others[0], 64, appliedIndex)
	r.awaitRise(others[0], 3, snapshotsTaken)
}

// wipe loses one disk of three or more, so the rest still hold a quorum.
func (r *round) wipe(victim *node) {
	victim.Wipe()
	r.pointAtCluster(victim)
	victim.Start()
}

func (r *round) join(*node) {
	n := pick(r.rand, without(r.cluster.Nodes, r.members...)...)
	n.Peers = ""
	r.pointAtCluster(n)
	r.members = append(r.members, n)
	n.Start()
}

// remove leaves the victim running, and callers go on asking it.
func (r *round) remove(victim *node) {
	r.members, r.removed = without(r.members, victim), victim
	r.request(func(ctx context.Context) error { return r.admin.RemoveServer(ctx, victim.ID) })
}

// missPromotion replaces one server while the victim is down, and then leaves the
// victim and the new one as the only majority. They must serve.
func (r *round) missPromotion(victim *node) {
	old := without(r.members, victim)
	r.kill(victim)
	r.join(nil)
	added := r.members[founders]
	added.WaitReady()
	r.members, r.removed = without(r.members, old[0]), old[0]
	r.finishRemoval()
	r.kill(old[1])
	delete(r.down, victim)
	victim.Start()
	victim.WaitReady()
}

// end heals the cluster, and sees a removal through.
func (r *round) end() {
	r.heal()
	r.requests.Wait()
	if r.removed != nil {
		r.removed.Kill()
		r.finishRemoval()
	}
}

func (r *round) finishRemoval() {
	testcluster.Eventually(r.t, r.removed.ID+" to be removed", func() error {
		if err := r.admin.RemoveServer(r.t.Context(), r.removed.ID); !errors.Is(err, api.NotFound) {
			return err
		}
		return nil
	})
	r.removed.Wipe()
	r.removed = nil
}

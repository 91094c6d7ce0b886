package replica

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/peer"
)

// Failover after a crash needs no timeout. Each follower holds an idle
// connection to the leader. When that closes and a new one is refused, the
// follower asks the other survivors. If a majority finds the leader gone, the
// one with the longest log stands for election. An election is always safe,
// since no read rests on a lease.
const (
	standGap       = 40 * time.Millisecond // between one survivor's turn and the next's
	opinionTimeout = 200 * time.Millisecond
)

var opinionMethod = peer.Method[server, opinion]{Name: "opinion"}

// An opinion is what a survivor knows of a leader that may have crashed.
type opinion struct {
	Gone      bool // it is refused too, and knows of no successor
	Standing  bool
	LastIndex uint64
}

func (r *Replica) watchLeader(v *view) {
	for v.ctx.Err() == nil {
		start := time.Now()
		err := r.net.Watch(v.ctx, v.leader.target())
		if peer.IsGone(err) {
			r.succeed(v.leader)
		}
		// Dial again at once after a break, but not in a tight loop.
		if err != nil || time.Since(start) < standGap {
			pause(v.ctx, standGap)
		}
	}
}

// succeed takes this node's turn to replace a leader that refuses connections.
func (r *Replica) succeed(dead server) {
	for turn := range int(electionTimeout / standGap) {
		if r.hasSuccessor(dead) || r.raft.State() != raft.Follower || !r.isVoter() || r.leaving.Load() {
			return
		}
		if place, agreed := r.placeInLine(dead); agreed && place <= turn && !r.hasSuccessor(dead) {
			r.log.Warn("the leader is gone; standing for election", "leader", dead.name())
			r.stand()
			return
		}
		if !pause(r.ctx, standGap) {
			return
		}
	}
}

func (r *Replica) hasSuccessor(dead server) bool {
	_, id := r.raft.LeaderWithID()
	return id != "" && id != dead.ID
}

// placeInLine returns how many survivors should stand before this one, and
// whether there should be an election at all. One broken link is no reason.
func (r *Replica) placeInLine(dead server) (place int, agreed bool) {
	ctx, cancel := context.WithTimeout(r.ctx, opinionTimeout)
	defer cancel()
	servers := r.roster()
	answers := gather(servers.without(dead.ID).without(r.self.ID), func(s server) (opinion, error) {
		return opinionMethod.Call(ctx, r.net, s.target(), dead)
	})
	mine := r.raft.LastIndex()
	for id, answer := range answers {
		switch o := answer.reply; {
		case !o.Gone:
		case o.Standing && o.LastIndex >= mine:
			return 0, false // it can win, and a second candidate would split the vote
		case o.LastIndex > mine, o.LastIndex == mine && id < r.self.ID:
			place++
		}
	}
	return place, servers.margin(func(s server) bool { return s.ID == r.self.ID || answers[s.ID].reply.Gone }) >= 0
}

func (r *Replica) giveOpinion(ctx context.Context, dead server) (opinion, error) {
	ctx, cancel := context.WithTimeout(ctx, opinionTimeout)
	defer cancel()
	gone := peer.IsGone(r.net.Probe(ctx, dead.target()))
	return opinion{
		Gone:      gone && !r.hasSuccessor(dead),
		Standing:  r.raft.State() == raft.Candidate,
		LastIndex: r.raft.LastIndex(),
	}, nil
}

// stand starts an election at once, as a leader's handover to this node would.
func (r *Replica) stand() {
	req := raft.TimeoutNowRequest{RPCHeader: r.self.header()}
	if err := r.trans.TimeoutNow(r.self.ID, r.self.address(), &req, new(raft.TimeoutNowResponse)); err != nil {
		r.log.Debug("cannot stand for election; the timeout will do it", "error", err)
	}
}

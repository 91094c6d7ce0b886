package replica

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/cluster/peer"
)

// Failover does not wait for Raft's timeout. Each follower holds an idle
// connection to the leader. When that closes and a new one is refused, or when the
// leader falls silent, the follower asks the other survivors. If a majority finds
// the leader gone, the one with the longest log stands for election. An election
// is always safe, since no read rests on a lease.
const (
	campaignGap  = 40 * time.Millisecond // between one survivor's turn and the next's
	probeTimeout = 200 * time.Millisecond
)

// A failover is a replica's part in that.
type failover struct{ *Replica }

var probeMethod = peer.Method[server, probeReply]{Name: "opinion"} // the name is part of the wire format

// A probeReply is what a survivor knows of a leader that may be gone.
type probeReply struct {
	Gone      bool // it finds the leader dead or silent too, and knows of no successor
	Standing  bool // it is a candidate
	LastIndex uint64
}

func (f failover) watchLeader(v *view) {
	for v.ctx.Err() == nil {
		start := time.Now()
		ctx, cancel := f.silence.untilSilent(v.ctx)
		err := f.net.Watch(ctx, v.leader.target())
		cancel()
		if refused := peer.IsGone(err); refused || f.silence.isSilent() {
			f.takeOver(v.leader, refused)
		}
		// Dial again at once after a break, but not in a tight loop.
		if err != nil || time.Since(start) < campaignGap {
			pause(v.ctx, campaignGap)
		}
	}
}

// takeOver takes this node's turn to replace a leader that has refused a
// connection, or else for as long as it stays silent.
func (f failover) takeOver(dead server, refused bool) {
	needed := func() bool {
		return (refused || f.silence.isSilent()) && !f.hasSuccessor(dead) &&
			f.raft.State() == raft.Follower && f.isVoter() && !f.leaving.Load()
	}
	turn := 0 // counts from when the survivors agree, so that all count alike
	for range electionTimeout / campaignGap {
		if !needed() {
			return
		}
		if place, agreed := f.candidatesAhead(dead); agreed {
			if place <= turn && needed() {
				f.log.Warn("the leader is gone; standing for election", "leader", dead.name(), "silent", !refused)
				f.campaign()
				return
			}
			turn++
		}
		if !pause(f.ctx, campaignGap) {
			return
		}
	}
}

func (f failover) hasSuccessor(dead server) bool {
	_, id := f.raft.LeaderWithID()
	return id != "" && id != dead.ID
}

// candidatesAhead returns how many survivors should campaign before this one, and
// whether there should be an election at all. One broken link is no reason.
func (f failover) candidatesAhead(dead server) (place int, agreed bool) {
	ctx, cancel := context.WithTimeout(f.ctx, probeTimeout)
	defer cancel()
	servers := f.servers()
	answers := gather(servers.without(dead.ID).without(f.self.ID), func(s server) (probeReply, error) {
		return probeMethod.Call(ctx, f.net, s.target(), dead)
	})
	mine := f.raft.LastIndex()
	for id, answer := range answers {
		switch o := answer.reply; {
		case !o.Gone:
		case o.Standing && o.LastIndex >= mine:
			return 0, false // it can win, and a second candidate would split the vote
		case o.LastIndex > mine, o.LastIndex == mine && id < f.self.ID:
			place++
		}
	}
	return place, servers.margin(func(s server) bool { return s.ID == f.self.ID || answers[s.ID].reply.Gone }) >= 0
}

func (f failover) answerProbe(ctx context.Context, dead server) (probeReply, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	ctx, stop := f.silence.untilSilent(ctx)
	defer stop()
	gone := peer.IsGone(f.net.Probe(ctx, dead.target())) || f.silence.isSilent()
	return probeReply{
		Gone:      gone && !f.hasSuccessor(dead),
		Standing:  f.raft.State() == raft.Candidate,
		LastIndex: f.raft.LastIndex(),
	}, nil
}

// campaign starts an election at once, as a leader's handover to this node would.
func (f failover) campaign() {
	req := raft.TimeoutNowRequest{RPCHeader: f.self.header()}
	if err := f.trans.TimeoutNow(f.self.ID, f.self.address(), &req, new(raft.TimeoutNowResponse)); err != nil {
		f.log.Debug("cannot stand for election; the timeout will do it", "error", err)
	}
}

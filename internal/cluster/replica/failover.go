package replica

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/cluster/peer"
)

// Failover does not wait for Raft's timeout. Each follower holds an idle
// connection to the leader. When that closes and a new one is refused, or when the
// leader falls silent, the follower asks the other survivors. If a majority finds
// the leader gone, the one with the latest log stands for election. An election
// is always safe, since no read rests on a lease.
const (
	campaignGap  = 40 * time.Millisecond // between one survivor's turn and the next's
	probeTimeout = 200 * time.Millisecond
)

// A failover is a replica's part in that.
type failover struct {
	replica elector
	self    server
	net     *peer.Network
	log     *slog.Logger
	silence *silenceDetector
}

// An elector is what a failover needs of its replica.
type elector interface {
	servers() serverList
	ballot() ballot
	campaign()
}

// A ballot is where a server stands in Raft's elections.
type ballot struct {
	leader   raft.ServerID // empty if it knows none
	standing bool          // it is a candidate
	mayStand bool          // it is a follower with a vote, and is not stopping
	last     position
}

func (b ballot) hasSuccessor(dead server) bool { return b.leader != "" && b.leader != dead.ID }

func newFailover(r *Replica) *failover {
	return &failover{replica: r, self: r.self, net: r.net, log: r.log, silence: newSilenceDetector(r.cfg.timeout)}
}

var probeMethod = peer.Method[server, probeReply]{Name: "opinion"} // the name is part of the wire format

// A probeReply is what a survivor knows of a leader that may be gone.
type probeReply struct {
	Gone      bool // it finds the leader dead or silent too, and knows of no successor
	Standing  bool // it is a candidate
	LastIndex uint64
	LastTerm  uint64 // 0 from an older release
}

// compareLog orders the survivor's log and another. With no term, length must do.
func (p probeReply) compareLog(other position) int {
	return position{cmp.Or(p.LastTerm, other.term), p.LastIndex}.compare(other)
}

// watchLeader returns when the view has ended. A takeover outlasts that, but not ctx.
func (f *failover) watchLeader(ctx context.Context, v *view) {
	for v.ctx.Err() == nil {
		start := time.Now()
		heard, cancel := f.silence.untilSilent(v.ctx)
		err := f.net.Watch(heard, v.leader.target())
		cancel()
		if refused := peer.IsGone(err); refused || f.silence.isSilent() {
			f.takeOver(ctx, v.leader, refused)
		}
		// Dial again at once after a break, but not in a tight loop.
		if err != nil || time.Since(start) < campaignGap {
			pause(v.ctx, campaignGap)
		}
	}
}

// takeOver takes this server's turn to replace a leader that has refused a
// connection, or else for as long as it stays silent.
func (f *failover) takeOver(ctx context.Context, dead server, refused bool) {
	needed := func() bool {
		b := f.replica.ballot()
		return (refused || f.silence.isSilent()) && !b.hasSuccessor(dead) && b.mayStand
	}
	turn := 0 // counts from when the survivors agree, so that all count alike
	for range electionTimeout / campaignGap {
		if !needed() {
			return
		}
		if place, agreed := f.candidatesAhead(ctx, dead); agreed {
			if place <= turn && needed() {
				f.log.Warn("the leader is gone; standing for election", "leader", dead.name(), "silent", !refused)
				f.replica.campaign()
				return
			}
			turn++
		}
		if !pause(ctx, campaignGap) {
			return
		}
	}
}

// candidatesAhead returns how many survivors should campaign before this one, and
// whether there should be an election at all. One broken link is no reason.
func (f *failover) candidatesAhead(ctx context.Context, dead server) (place int, agreed bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	servers := f.replica.servers()
	answers := gather(servers.without(dead.ID).without(f.self.ID), func(s server) (probeReply, error) {
		return probeMethod.Call(ctx, f.net, s.target(), dead)
	})
	mine := f.replica.ballot().last
	for id, answer := range answers {
		switch o, order := answer.reply, answer.reply.compareLog(mine); {
		case !o.Gone:
		case o.Standing && order >= 0:
			return 0, false // it can win, and a second candidate would split the vote
		case order > 0, order == 0 && id < f.self.ID:
			place++
		}
	}
	return place, servers.margin(func(s server) bool { return s.ID == f.self.ID || answers[s.ID].reply.Gone }) >= 0
}

func (f *failover) answerProbe(ctx context.Context, dead server) (probeReply, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	ctx, stop := f.silence.untilSilent(ctx)
	defer stop()
	gone := peer.IsGone(f.net.Probe(ctx, dead.target())) || f.silence.isSilent()
	b := f.replica.ballot()
	return probeReply{Gone: gone && !b.hasSuccessor(dead), Standing: b.standing, LastIndex: b.last.index, LastTerm: b.last.term}, nil
}

func (r *Replica) ballot() ballot {
	_, leader := r.raft.LeaderWithID()
	role := r.raft.State()
	return ballot{
		leader:   leader,
		standing: role == raft.Candidate,
		mayStand: role == raft.Follower && r.isVoter() && !r.isLeaving(),
		last:     r.lastPosition(),
	}
}

// campaign starts an election at once, as a leader's handover to this server would.
func (r *Replica) campaign() {
	req := raft.TimeoutNowRequest{RPCHeader: r.self.header()}
	if err := r.trans.TimeoutNow(r.self.ID, r.self.address(), &req, new(raft.TimeoutNowResponse)); err != nil {
		r.log.Debug("cannot stand for election; the timeout will do it", "error", err)
	}
}

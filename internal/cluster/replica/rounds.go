package replica

import (
	"context"
	"sync"

	"github.com/hashicorp/raft"
)

// rounds lets a leader confirm that it still is one.
//
// Raft's VerifyLeader will not do: it counts non-voters, and replies to messages
// that were sent before the question, so a leader that was paused can pass it.
// Here a reply counts only for the rounds that began before its message was
// sent. Each server has one message in flight, which all waiting reads share.
type rounds struct {
	mu        sync.Mutex
	begun     uint64
	confirmed uint64
	advanced  chan struct{} // closed, and replaced, when confirmed rises
	answered  map[raft.ServerID]uint64
	asking    map[raft.ServerID]bool
}

func (rs *rounds) init() {
	rs.advanced = make(chan struct{})
	rs.answered = map[raft.ServerID]uint64{}
	rs.asking = map[raft.ServerID]bool{}
}

// confirm returns nil if this server was still the leader at some time after the call.
func (l *leadership) confirm(ctx context.Context) error {
	if err := l.r.cfg.Lone.confirmOwner(ctx); err != nil {
		return err
	}
	round := l.startRound()
	for {
		l.rounds.mu.Lock()
		confirmed, advanced := l.rounds.confirmed, l.rounds.advanced
		l.rounds.mu.Unlock()
		if confirmed >= round {
			return nil
		}
		select {
		case <-advanced:
		case <-l.ctx.Done():
			return errNotLeader
		case <-ctx.Done():
			return errNotLeader
		}
	}
}

// startRound has every server asked anew. It may be called only once the
// leadership has opened, which proves that the term is this server's.
func (l *leadership) startRound() uint64 {
	servers := l.r.servers()
	rs := &l.rounds
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.begun++
	for _, s := range servers {
		if s.ID != l.r.self.ID && !rs.asking[s.ID] {
			rs.asking[s.ID] = true
			go l.keepAsking(s)
		}
	}
	if l.r.raft.CurrentTerm() == l.term { // this server has voted for no other
		rs.record(servers, l.r.self.ID, rs.begun)
	}
	return rs.begun
}

// keepAsking asks a server until it has answered the latest round, or a quorum
// has and the server cannot.
func (l *leadership) keepAsking(s server) {
	rs := &l.rounds
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for again := true; again && l.ctx.Err() == nil; {
		round := rs.begun
		rs.mu.Unlock()
		agrees := l.ask(s)
		if !agrees {
			pause(l.ctx, redialPause)
		}
		servers := l.r.servers()
		rs.mu.Lock()
		if agrees {
			rs.record(servers, s.ID, round)
		}
		again = round < rs.begun || !agrees && rs.confirmed < round
		if current, listed := servers.byID(s.ID); listed {
			s = current
		} else {
			again = false
		}
	}
	delete(rs.asking, s.ID)
}

// ask reports whether a server is still in this term. The message is an empty
// append at the commit index, so a server that has that entry commits it too.
func (l *leadership) ask(s server) bool {
	commit := l.r.raft.CommitIndex()
	req := raft.AppendEntriesRequest{
		RPCHeader:         l.r.self.header(),
		Term:              l.term,
		PrevLogEntry:      commit,
		PrevLogTerm:       l.term,
		LeaderCommitIndex: commit,
	}
	var resp raft.AppendEntriesResponse
	return l.r.trans.appendOnce(s.ID, s.address(), &req, &resp) == nil && resp.Term == l.term
}

// record notes a server's answer, and confirms the latest round that has a quorum.
func (rs *rounds) record(servers serverList, id raft.ServerID, round uint64) {
	rs.answered[id] = round
	best := rs.confirmed
	for _, candidate := range rs.answered {
		if candidate > best && servers.margin(func(s server) bool { return rs.answered[s.ID] >= candidate }) >= 0 {
			best = candidate
		}
	}
	if best > rs.confirmed {
		rs.confirmed = best
		close(rs.advanced)
		rs.advanced = make(chan struct{})
	}
}

package replica

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"
)

// heartbeatWait is how long a heartbeat waits for Raft's main loop.
const heartbeatWait = electionTimeout / 10

var errBusy = errors.New("this server is busy")

// Consumer returns the messages for Raft's main loop.
func (t *transport) Consumer() <-chan raft.RPC { return t.inbox }

// deliver passes on every message but heartbeats until the replica stops.
func (t *transport) deliver() {
	for {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			t.receive(rpc)
		case <-t.r.ctx.Done():
			return
		}
	}
}

func (t *transport) enqueue(rpc raft.RPC) {
	select {
	case t.inbox <- rpc:
	case <-t.r.ctx.Done():
	}
}

// exchange gives Raft's main loop a message, and waits for its answer.
func (t *transport) exchange(command any, body io.Reader) raft.RPCResponse {
	answer := make(chan raft.RPCResponse, 1)
	t.enqueue(raft.RPC{Command: command, Reader: body, RespChan: answer})
	select {
	case result := <-answer:
		return result
	case <-t.r.ctx.Done():
		return raft.RPCResponse{Error: errClosed}
	}
}

// SetHeartbeatHandler declines Raft's fast path, which changes the term beside
// the main loop and can make replicas diverge.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(t.heartbeat)
}

// heartbeat answers for a main loop that is busy, as a rule with a slow sync, or
// the leader would give up. It changes nothing, and no read or commit rests on it.
func (t *transport) heartbeat(rpc raft.RPC) {
	req := rpc.Command.(*raft.AppendEntriesRequest)
	t.r.failover.silence.hear(req.Term, time.Now())
	select {
	case t.inbox <- rpc:
		return
	case <-time.After(heartbeatWait):
	}
	term := t.r.raft.CurrentTerm()
	resp := &raft.AppendEntriesResponse{RPCHeader: t.r.self.header(), Term: term}
	if req.Term != term || t.r.store.Stalled() || t.r.ctx.Err() != nil {
		rpc.Respond(resp, errBusy)
		return
	}
	resp.Success = true
	rpc.Respond(resp, nil)
}

package replica

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"
)

// A message may come late, twice, or after its retry. Raft guards against that by
// terms alone, which is enough for votes and heartbeats. The checks here cover the
// rest. They run on deliver's goroutine, the only one that gives Raft entries.

var (
	errNotFromLeader   = errors.New("only the leader hands over the lead")
	errSnapshotStalled = errors.New("the sender of the snapshot fell silent")
)

// receive passes a message to Raft, or answers in its place.
func (t *transport) receive(rpc raft.RPC) {
	switch req := rpc.Command.(type) {
	case *raft.RequestPreVoteRequest:
		t.admitCandidate(&req.RPCHeader, position{req.LastLogTerm, req.LastLogIndex})
	case *raft.RequestVoteRequest:
		t.admitCandidate(&req.RPCHeader, position{req.LastLogTerm, req.LastLogIndex})
	case *raft.InstallSnapshotRequest:
		t.r.agreement.checkSnapshot(t.r.ctx, req)
		t.receiveSnapshot(rpc, req)
		return
	case *raft.AppendEntriesRequest:
		t.r.failover.silence.hear(req.Term, time.Now())
		t.r.agreement.checkEntries(t.r.ctx, req.RPCHeader, req.Term, req.Entries...)
		// After a snapshot Raft would store the log's first entries again, and go
		// back to the servers that they list.
		if n := len(req.Entries); n > 0 && req.Entries[n-1].Index <= t.r.raft.AppliedIndex() {
			term := t.r.raft.CurrentTerm()
			rpc.Respond(&raft.AppendEntriesResponse{
				RPCHeader: t.r.self.header(), Term: term, LastLog: t.r.raft.LastIndex(), Success: req.Term >= term,
			}, nil)
			return
		}
	case *raft.TimeoutNowRequest:
		// This one has no term, and would make even a later leader step down.
		from := raft.ServerID(req.ID)
		if _, leader := t.r.raft.LeaderWithID(); from != leader && from != t.r.self.ID {
			rpc.Respond(new(raft.TimeoutNowResponse), errNotFromLeader)
			return
		}
	}
	t.enqueue(rpc)
}

// receiveSnapshot installs a snapshot only if it brings something new. Raft would
// take any of the current term, and set the state and the list of servers back.
func (t *transport) receiveSnapshot(rpc raft.RPC, req *raft.InstallSnapshotRequest) {
	body, drained := withStallLimit(rpc.Reader)
	defer body.Close()

	// A pre-vote changes nothing. Once it is answered, so is every earlier message.
	result := t.exchange(&raft.RequestPreVoteRequest{RPCHeader: t.r.self.header()}, nil)
	switch term := t.r.raft.CurrentTerm(); {
	case result.Error != nil:
	case t.holds(req.LastLogIndex, req.LastLogTerm):
		// That is a success, or the leader would send it for ever.
		t.r.log.Info("skipping a snapshot that came late", "index", req.LastLogIndex)
		result.Response = &raft.InstallSnapshotResponse{Term: term, Success: req.Term >= term}
	default:
		if result = t.exchange(req, body); result.Error != nil && t.r.ctx.Err() == nil {
			t.r.log.Warn("cannot install the leader's snapshot; it will be sent again", "error", result.Error)
		}
	}
	go func() {
		<-drained // the connection's next message lies behind it
		rpc.Respond(result.Response, result.Error)
	}()
}

// holds reports whether this server has a committed entry, and so all before it.
func (t *transport) holds(index, term uint64) bool {
	entry, ok := t.r.entryAt(index)
	return index <= t.r.raft.AppliedIndex() || ok && entry.Term == term
}

// withStallLimit returns a reader that fails when source gives nothing for
// rpcTimeout, since Raft's main loop waits for it. Once that has failed or is
// closed, the rest of source is discarded, and then drained is closed.
func withStallLimit(source io.Reader) (_ io.ReadCloser, drained <-chan struct{}) {
	out, in := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, err := io.Copy(in, stallWatcher{source, func() { in.CloseWithError(errSnapshotStalled) }})
		in.CloseWithError(err)
		_, _ = io.Copy(io.Discard, source) // if this fails, so does the connection
	}()
	return out, done
}

type stallWatcher struct {
	source  io.Reader
	onStall func()
}

func (w stallWatcher) Read(p []byte) (int, error) {
	defer time.AfterFunc(rpcTimeout, w.onStall).Stop()
	return w.source.Read(p)
}

package replica

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/internal/cluster/peer"
)

const (
	rpcTimeout = 5 * time.Second
	// rpcBytes is how much of the log or of a snapshot must get through in rpcTimeout.
	rpcBytes    = 8 << 20
	pooledConns = 3 // appends, heartbeats and confirmations
	redialPause = 25 * time.Millisecond
)

var errStalled = errors.New("this server's disk is stalled")

// transport is Raft's network transport with its traps taken out. It embeds the
// concrete type, since hiding RequestPreVote would turn pre-vote off.
type transport struct {
	*raft.NetworkTransport
	r     *Replica
	inbox chan raft.RPC // to Raft's main loop

	followers sync.Map // raft.ServerID to *follower
}

// A follower is what appends have shown of a server.
type follower struct {
	match atomic.Uint64
	down  atomic.Bool // an append failed, which a slow one does too
	// resumeAt is the oldest entry that is needed to go on from what it is being sent.
	resumeAt atomic.Uint64
	heardAt  atomic.Pointer[time.Time] // of its last heartbeat; nil if that failed
}

// alive does not depend on appends, since one of those may take seconds.
func (f *follower) alive() bool {
	at := f.heardAt.Load()
	return at != nil && time.Since(*at) < 2*electionTimeout
}

func newTransport(r *Replica) *transport {
	resolve := func(address raft.ServerAddress) peer.Target { return serverAt(address).target() }
	inner := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  r.net.Stream(r.self.address(), resolve),
		Logger:                  raftLogger(r.log),
		MaxPool:                 pooledConns,
		MaxRPCsInFlight:         1, // pipelining can deadlock replication
		Timeout:                 rpcTimeout,
		MsgpackUseNewTimeFormat: true,
	})
	inner.TimeoutScale = rpcBytes
	return &transport{NetworkTransport: inner, r: r, inbox: make(chan raft.RPC)}
}

// fresh repeats a call that fails on a pooled connection whose other end has
// since restarted. A vote lost that way would cost a whole election timeout.
func fresh(call func() error) (err error) {
	for range pooledConns + 1 {
		if err = call(); err == nil || !peer.WasSent(err) || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}

func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress,
	req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse,
) error {
	return fresh(func() error { return t.NetworkTransport.RequestVote(id, to, req, resp) })
}

func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress,
	req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse,
) error {
	return fresh(func() error { return t.NetworkTransport.RequestPreVote(id, to, req, resp) })
}

func (t *transport) TimeoutNow(id raft.ServerID, to raft.ServerAddress,
	req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse,
) error {
	return fresh(func() error { return t.NetworkTransport.TimeoutNow(id, to, req, resp) })
}

// appendOnce is silent while the disk is stalled, so that another server takes
// over: Raft's heartbeats would go on without it.
func (t *transport) appendOnce(id raft.ServerID, to raft.ServerAddress,
	req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse,
) error {
	if t.r.store.Stalled() {
		return errStalled
	}
	// The message was filled in beside the main loop. If the term has moved on, its
	// commit index may be a successor's, and would commit entries that were overruled.
	if t.r.raft.CurrentTerm() != req.Term {
		return raft.ErrLeadershipLost
	}
	return fresh(func() error { return t.NetworkTransport.AppendEntries(id, to, req, resp) })
}

func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress,
	req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse,
) error {
	f := t.follower(id)
	req.Entries = firstBytes(req.Entries, rpcBytes) // Raft goes on from the last that is left
	last := req.PrevLogEntry + uint64(len(req.Entries))
	if last == 0 { // a heartbeat, whose backoff is short
		err := t.appendOnce(id, to, req, resp)
		if err == nil {
			f.heardAt.Store(new(time.Now()))
		} else {
			f.heardAt.Store(nil)
		}
		return err
	}
	f.resumeAt.Store(max(req.PrevLogEntry, 1))
	// A follower commits up to its own last entry, which may be a stale one that
	// this message does not vouch for.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, last)
	err := t.insist(id, to, req.Term, func() error { return t.appendOnce(id, to, req, resp) })
	if err == nil && resp.Success {
		err = t.r.store.Synced(last) // see mayOverlap
	}
	if err == nil && resp.Success {
		f.match.Store(last)
	}
	return err
}

// firstBytes returns the leading entries that fit in limit, and at least one.
func firstBytes(entries []*raft.Log, limit int) []*raft.Log {
	for i, entry := range entries {
		if limit -= len(entry.Data); limit < 0 && i > 0 {
			return entries[:i]
		}
	}
	return entries
}

// mayOverlap lets a leader sync its commands while it sends them. That is safe as
// long as nothing commits without a follower's reply, which AppendEntries holds
// back until the sync is done.
func (r *Replica) mayOverlap(entries []*raft.Log) bool {
	return len(entries) == 1 && entries[0].Type == raft.LogCommand && r.raft.State() == raft.Leader && !r.isQuorum()
}

func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress,
	req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader,
) error {
	// The data can be read only once, so first make sure of a live connection.
	// A snapshot that has had to wait for one may be outdated: Raft picks again.
	tries := 0
	err := t.insist(id, to, req.Term, func() error {
		tries++
		return t.appendOnce(id, to, &raft.AppendEntriesRequest{RPCHeader: req.RPCHeader, Term: req.Term},
			new(raft.AppendEntriesResponse))
	})
	if err != nil || tries > 1 {
		return errors.Join(errors.New("the server was unreachable"), err)
	}
	f := t.follower(id)
	f.heardAt.Store(new(time.Now()))
	f.resumeAt.Store(req.LastLogIndex)
	t.r.log.Info("sending a snapshot", "to", serverAt(to).name(), "index", req.LastLogIndex, "bytes", req.Size)
	return t.NetworkTransport.InstallSnapshot(id, to, req, resp, data)
}

// insist repeats a call for as long as this server leads in term and lists the
// server. If Raft saw the failures it would back off for up to ten seconds, and
// a restarted follower would look healthy and be sent nothing.
func (t *transport) insist(id raft.ServerID, to raft.ServerAddress, term uint64, call func() error) error {
	f := t.follower(id)
	for {
		err := call()
		if err == nil {
			if f.down.Swap(false) {
				t.r.log.Info("a server answers again", "server", serverAt(to).name())
			}
			return nil
		}
		v := t.r.view.Load()
		if v.lead == nil || v.term != term || !pause(v.ctx, redialPause) {
			return err
		}
		if s, listed := t.r.servers().byID(id); !listed || s.address() != to {
			return err
		}
		if !f.down.Swap(true) {
			t.r.log.Warn("a server does not answer", "server", serverAt(to).name(), "error", err)
		}
	}
}

func (t *transport) follower(id raft.ServerID) *follower {
	f, ok := t.followers.Load(id)
	if !ok {
		f, _ = t.followers.LoadOrStore(id, new(follower))
	}
	return f.(*follower)
}

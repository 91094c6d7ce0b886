// Package replica keeps a [fsm.Machine] in step with its cluster through Raft.
//
// Any server takes any request. A write goes to the leader, joins the next log
// entry and is answered once that is applied. A read asks the leader how far the
// log has come, and is served here when this server has come as far.
package replica

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/peer"
	"github.com/nsd/nsd/internal/cluster/storage"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/table/record"
)

// Config describes a replica.
type Config struct {
	Name    string
	DataDir string
	Lone    *Lone // in place of DataDir
	Version string

	Listener           net.Listener // the replica closes it
	RaftAddr, HTTPAddr string       // as advertised
	Tokens             []string     // of which it proves the first to its peers
	OwnUserOnly        bool         // as in [peer.Config]
	TLS                func() *tls.Config

	// Peers has the raft address of each founder. Discover returns raft addresses
	// of a cluster to join. With neither, an empty server founds a cluster alone,
	// and stays alone.
	Peers    map[string]string
	Discover func(context.Context) ([]string, error)

	QuotaBytes int64
	// SnapshotBytes is how much log leads to a snapshot. Zero follows the state's size.
	SnapshotBytes int64

	Storage storage.Options // for tests of disk faults
	Metrics prometheus.Registerer
	Logger  *slog.Logger

	// For tests: how peers are dialed, a timeout in place of electionTimeout, and a
	// format to report in place of record.Format.
	dial      func(ctx context.Context, network, addr string) (net.Conn, error)
	timeout   time.Duration
	maxFormat int
}

// A Replica is one server's copy of the log and the state.
type Replica struct {
	cfg     Config
	log     *slog.Logger
	self    server
	metrics *metrics

	store   *storage.Store
	net     *peer.Network
	trans   *transport
	machine *fsm.Machine
	state   *state.Store // of the machine
	applier *applier
	raft    *raft.Raft

	joiner    *joiner
	failover  *failover
	agreement *agreement
	comparer  *comparer
	compactor *compactor

	view    atomic.Pointer[view]
	cutOff  cutOff
	leaving atomic.Bool

	ctx     context.Context // ends when the replica fails or is closed
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

var errClosed = errors.New("the server is stopping")

// Start opens the data folder and takes up the server's part in its cluster. It
// does not wait for the other servers.
func Start(cfg Config) (*Replica, error) {
	cfg.maxFormat = cmp.Or(cfg.maxFormat, record.Format)
	cfg.timeout = cmp.Or(cfg.timeout, electionTimeout)
	r := &Replica{cfg: cfg, log: cfg.Logger, machine: fsm.New(), metrics: newMetrics()}
	if cfg.Lone != nil {
		r.machine = cfg.Lone.Machine
	}
	r.state = state.Of(r.machine)
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	r.view.Store(newView(r.ctx, server{}, 0))
	r.cutOff.reset()

	// A fault of the disk ends the goroutine that meets it, so open on another.
	var opening sync.WaitGroup
	opening.Go(func() {
		if err := r.open(); err != nil {
			r.stop(err)
		}
	})
	opening.Wait()
	if err := r.Err(); err != nil {
		cfg.Listener.Close()
		r.Close()
		return nil, err
	}

	r.metrics.register(r)
	r.handleCalls()
	r.net.Start()
	// A failed server must fall silent at once, so that another takes over.
	context.AfterFunc(r.ctx, func() {
		r.cutOff.trip()
		if r.Err() != nil {
			r.net.Close()
		}
	})
	cameBack := r.raft.LastIndex() > 0
	r.running.Go(r.trans.deliver)
	r.running.Go(r.trackLeader)
	r.running.Go(func() { r.failover.silence.run(r.ctx, r.view.Load) })
	r.running.Go(func() {
		if err := r.joiner.run(r.ctx, founder{r.self, r.store, r.raft, r.trans.exchange}); err != nil {
			r.stop(err)
		}
	})
	r.running.Go(func() { r.joiner.seek(r.ctx) })
	r.running.Go(func() { r.comparer.run(r.ctx, cameBack) })
	r.running.Go(func() { r.compactor.run(r.ctx) })
	r.running.Go(r.saveCommitIndex)
	return r, nil
}

func (r *Replica) open() (err error) {
	opts := r.cfg.Storage
	opts.OnFailure, opts.MayOverlap = r.halt, r.mayOverlap
	slow := slowSyncs{log: r.log, limit: slowSync}
	opts.OnSync = func(took time.Duration) {
		r.metrics.synced(took)
		slow.observe(time.Now(), took)
	}
	if r.cfg.Lone != nil {
		slow.limit = slowCommit
		r.store, err = r.openLone(opts)
	} else {
		r.store, err = storage.Open(r.cfg.DataDir, opts)
	}
	if err != nil {
		return err
	}
	id, err := r.store.Identity(r.cfg.Name)
	if err != nil {
		return err
	}
	if err := r.store.Refusal(); err != nil {
		return err
	}
	r.self = server{ID: id.ID(), Raft: r.cfg.RaftAddr, HTTP: r.cfg.HTTPAddr, Voter: true}
	r.net = peer.New(peer.Config{
		Listener: r.cfg.Listener, ID: string(r.self.ID), Tokens: r.cfg.Tokens, TLS: r.cfg.TLS, Dial: r.cfg.dial, Logger: r.log,
		OwnUserOnly: r.cfg.OwnUserOnly,
	})
	r.trans = newTransport(r)
	r.joiner, r.failover = newJoiner(r, id), newFailover(r)
	r.applier = &applier{r: r}
	r.compactor = &compactor{replica: r, log: r.log, limit: r.cfg.SnapshotBytes, grew: make(chan struct{}, 1)}
	if err := r.startRaft(); err != nil {
		return err
	}
	if err := r.cfg.checkAlone(r.servers().without(r.self.ID)); err != nil {
		return err
	}
	r.comparer = &comparer{replica: r, log: r.log}
	r.agreement = &agreement{replica: r, raft: r.raft, machine: r.machine, net: r.net, dir: r.cfg.DataDir, refuse: r.store.Refuse}
	r.agreement.resumed, err = r.applier.resume(r.store)
	return err
}

func (r *Replica) startRaft() (err error) {
	defer func() {
		if p := recover(); p != nil { // as Raft does at a hole in the log
			err = r.store.Explain("read the log", fmt.Errorf("it is %w: %v", record.ErrDamaged, p))
		}
	}()
	var applier raft.FSM = r.applier
	if r.cfg.Lone != nil {
		applier = loneApplier{r.applier}
	}
	r.raft, err = raft.NewRaft(raftConfig(r.self.ID, r.cfg.timeout, r.log), applier,
		trimmedLog{r.store.Log, r}, r.store.Stable, r.store.Snapshots, r.trans)
	return err
}

// halt stops the server and never returns. Raft must not learn of a failed write
// or apply: it would panic, or go on as if nothing had happened.
func (r *Replica) halt(err error) {
	r.stop(err)
	runtime.Goexit()
}

// Fail stops the replica for a reason that its owner met.
func (r *Replica) Fail(err error) { r.stop(err) }

// Machine returns the server's own copy of the state.
func (r *Replica) Machine() *fsm.Machine { return r.machine }

// Done is closed when the replica has failed or is being closed.
func (r *Replica) Done() <-chan struct{} { return r.ctx.Done() }

// Err returns why the replica failed, or nil if it has not.
func (r *Replica) Err() error {
	if err := context.Cause(r.ctx); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// Close stops the replica and releases its folder. Call [Replica.Leave] first.
func (r *Replica) Close() error {
	r.stop(errClosed)
	// An entry in flight gets its answer first: after a shutdown Raft may give none.
	within(2*electionTimeout, r.running.Wait)
	if r.trans != nil {
		r.trans.Close()
		r.net.Close()
	}
	if r.store == nil {
		return nil
	}
	patience := time.Minute // for a snapshot that is being written
	if r.store.Stalled() {
		patience = 0
	}
	closed := make(chan error, 1)
	if !within(patience, func() {
		if r.raft != nil {
			_ = r.raft.Shutdown().Error() // always nil
		}
		closed <- r.store.Close()
	}) {
		return fmt.Errorf("the data folder %s is still held: its disk does not answer", r.cfg.DataDir)
	}
	return <-closed
}

// within reports whether f returned in time. If not, it is left running.
func within(limit time.Duration, f func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// pause waits for d, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// SetTokens replaces [Config.Tokens], and closes the connections of those that have gone.
func (r *Replica) SetTokens(tokens []string) { r.net.SetTokens(tokens) }

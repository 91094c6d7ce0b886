// Package transport is nsd's HTTP layer: routes, decoding, paging, waiting and
// access. Every node serves reads and waits from its own machine, and hands
// writes to its [Backend].
//
// To add an operation, add its row to the table in routes.go and its entry to
// api/openapi.yaml. Who may call it is decided in access.go.
package transport

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/state"
)

// A Backend is the node that a [Server] speaks for. Its errors are [*api.Error].
type Backend interface {
	// Machine returns the node's own copy of the state.
	Machine() *fsm.Machine
	// Submit commits a command on the leader, from any node. On a follower the
	// local machine may not have applied it yet. The leader takes it as a heartbeat
	// of the members whose incarnations it carries, and keeps an empty claim out of the log.
	Submit(context.Context, fsm.Command) (fsm.Outcome, error)
	// Heartbeat tells the leader that a member of a namespace is alive.
	Heartbeat(ctx context.Context, namespace string, h api.Heartbeat) (api.Pulse, error)
	// Renew is Heartbeat for a lease.
	Renew(ctx context.Context, namespace string, lease uint64) (api.Lease, error)
	// Sync returns once the local machine holds every write that was
	// acknowledged before the call, or fails with unavailable after 3 s.
	Sync(context.Context) error
	// CutOff returns a channel that is closed when, or if already, this node has
	// known no leader for 3 s, or has stopped.
	CutOff() <-chan struct{}
	// Status returns the node's own view of its cluster.
	Status() api.Status
	// LeaderHTTP returns the leader's HTTP address if another node leads, and
	// otherwise "". It is called for every request.
	LeaderHTTP() string
	// Ready says why the node should get no traffic, or returns nil.
	Ready() error
	// Health asks every server how it is.
	Health(context.Context) api.Health
	// Remove takes a server out of the cluster.
	Remove(ctx context.Context, id string) error
	// Transfer hands the lead to id, or to any server if that is empty, and
	// returns the new leader's ID.
	Transfer(ctx context.Context, id string) (string, error)
	// Upgrade raises the cluster's format as far as it can go, and returns it.
	Upgrade(context.Context) (int, error)
	// Verify compares every server's hash at one index.
	Verify(context.Context) (api.Verification, error)
}

// Config describes a [Server]. Only Backend is required.
type Config struct {
	Backend Backend
	// Tokens allow everything, and ReadTokens read every namespace. With either, the
	// tokens in the state are accepted too. With neither, no token is asked for.
	Tokens, ReadTokens []string
	// OwnUserOnly refuses, on Linux, every caller but this user and root on this machine.
	OwnUserOnly bool
	// TLS, if not nil, makes the server speak HTTPS.
	TLS *tls.Config
	// Hosts are the node's own host names. On loopback with no token, a request
	// must be addressed to one of them, to localhost or to a loopback IP.
	Hosts []string
	// ClusterID, if not nil, returns the node's cluster. A request whose Nsd-Cluster
	// header names another is refused.
	ClusterID func() string
	// QuotaBytes is the cluster's quota, as GET /v1/usage reports it.
	QuotaBytes int64
	// Metrics gets the request metrics, and is served at /metrics.
	Metrics *prometheus.Registry
	Logger  *slog.Logger
}

// What a slow or idle client may take. Time spent in a handler does not count.
const (
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second // for a whole request
	writeTimeout  = 30 * time.Second // for each chunk of a reply
	idleTimeout   = 2 * time.Minute

	maxHeaderBytes = 32 << 10
)

// A Server answers nsd's HTTP API.
type Server struct {
	backend  Backend
	store    *state.Store
	log      *slog.Logger
	guard    *guard
	cluster  func() string
	instance string // random
	metrics  *metrics
	http     *http.Server
	tls      bool

	quotaBytes int64

	requests, waits, bodyBytes, scans, audits *limiter

	waiters  atomic.Int64 // its own part of waits, which the servers of a process share
	handlers sync.Map     // of each name's handler

	slow        slowRequests
	connWarning atomic.Pointer[time.Time] // when the log last told of a lack of descriptors

	stopping context.Context // done once Shutdown is called
	stop     context.CancelFunc
	unused   sync.Map // of each net.Conn that has yet to send a request
}

// New returns a server that is ready to [Server.Serve].
func New(cfg Config) *Server { return newServer(cfg, routeTable()) }

func newServer(cfg Config, routes []route) *Server {
	s := &Server{
		backend:    cfg.Backend,
		store:      state.Of(cfg.Backend.Machine()),
		log:        cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		cluster:    cfg.ClusterID,
		instance:   rand.Text(),
		tls:        cfg.TLS != nil,
		quotaBytes: cfg.QuotaBytes,
		requests:   busyConns,
		waits:      waitingConns,
		bodyBytes:  &limiter{limit: fixed(maxBodyBytesHeld), of: "bytes of requests and replies in memory"},
		scans:      &limiter{limit: fixed(maxScans), of: "dumps and hashes at once"},
		audits:     &limiter{limit: fixed(maxAudits), adminsOnly: true, of: "backups and verifications at once"},
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.guard = newGuard(s.stopping, cfg)
	s.metrics = newMetrics(cmp.Or(cfg.Metrics, prometheus.NewRegistry()), &s.waiters)
	s.http = &http.Server{
		Handler:                      s.router(routes),
		DisableGeneralOptionsHandler: true,
		TLSConfig:                    cfg.TLS,
		Protocols:                    new(http.Protocols),
		ReadHeaderTimeout:            headerTimeout,
		ReadTimeout:                  readTimeout,
		WriteTimeout:                 writeTimeout,
		IdleTimeout:                  idleTimeout,
		MaxHeaderBytes:               maxHeaderBytes,
		BaseContext:                  listenerContext,
		ConnContext:                  s.guard.connContext,
		ConnState:                    s.trackUnused,
		ErrorLog:                     slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	// HTTP/2 resets a stream whose write deadline passes while it only waits.
	s.http.Protocols.SetHTTP1(true)
	return s
}

// Serve answers requests on l, and closes it. After [Server.Shutdown] it
// returns nil.
func (s *Server) Serve(l net.Listener) (err error) {
	serverCount.Add(1)
	defer serverCount.Add(-1)
	l = clientConns.Listen(l)
	defer l.Close()
	serving, stop := context.WithCancel(s.stopping)
	defer stop()
	go s.guard.followRevocations(serving)
	if s.tls {
		err = s.http.ServeTLS(l, "", "")
	} else {
		err = s.http.Serve(l)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Shutdown ends open waits in unavailable and lets other requests finish. When
// ctx ends first, it closes their connections and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop()
	for conn := range s.unused.Range {
		_ = conn.(net.Conn).Close()
	}
	if err := s.http.Shutdown(ctx); err != nil {
		return errors.Join(err, s.http.Close())
	}
	return nil
}

// trackUnused notes the spare connections that clients keep, as net/http would
// wait five seconds for them at shutdown.
func (s *Server) trackUnused(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if s.unused.Store(conn, nil); s.stopping.Err() != nil {
			_ = conn.Close()
		}
	case http.StateActive, http.StateClosed:
		s.unused.Delete(conn)
	}
}

// Package nsd runs a server of the nsd name service and job coordinator, for the
// nsd command and for programs that embed one. Package client calls it.
package nsd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/cluster/replica"
	"github.com/nsd/nsd/transport"
)

// drainTime is how long requests in flight may take when a server stops.
const drainTime = 5 * time.Second

// A Server is one running server.
type Server struct {
	httpAddr, raftAddr string
	certs              *certs // nil without TLS
	replica            *replica.Replica
	http               *transport.Server
	serving            sync.WaitGroup
	stopBackups        func()
	close              func() error

	tokensMu sync.Mutex
	tokens   []string
}

// Start starts a server and returns once it listens. It serves when its cluster
// has a leader, which [Server.Ready] waits for.
func Start(cfg Config) (*Server, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	cfg.Logger = cfg.Logger.With("node", cfg.ID)
	certs, err := loadCerts(cfg)
	if err != nil {
		return nil, err
	}
	httpPort, err := listen("--http", cfg.HTTP)
	if err != nil {
		return nil, err
	}
	raftPort, err := listen("--raft", cfg.Raft)
	if err != nil {
		httpPort.Close()
		return nil, err
	}

	s := &Server{certs: certs, tokens: cfg.tokens()}
	s.raftAddr = cmp.Or(cfg.AdvertiseRaft, advertised(cfg.Raft, raftPort, ""))
	s.httpAddr = cmp.Or(cfg.AdvertiseHTTP, advertised(cfg.HTTP, httpPort, hostOf(s.raftAddr)))
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics.MustRegister(certs.metrics()...)
	if s.replica, err = replica.Start(s.replicaConfig(cfg, raftPort, metrics)); err != nil {
		httpPort.Close()
		return nil, err
	}
	s.http = transport.New(s.transportConfig(cfg, metrics))
	s.stopBackups = s.startBackups(cfg, metrics)
	s.close = sync.OnceValue(s.shutDown)
	s.serving.Go(func() {
		if err := s.http.Serve(httpPort); err != nil && !errors.Is(err, http.ErrServerClosed) {
			s.replica.Fail(fmt.Errorf("cannot serve HTTP: %w", err))
		}
	})
	go func() {
		<-s.Done()
		_ = s.Close() // a failed server must turn clients away; its owner gets the error from its own call
	}()
	return s, nil
}

func listen(flag, addr string) (net.Listener, error) {
	port, err := net.Listen("tcp", addr)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the address %s is in use; stop what listens there, or choose another with %s", addr, flag)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return port, nil
}

// advertised returns addr with the port that it really got, and with host in
// place of a wildcard.
func advertised(addr string, port net.Listener, host string) string {
	if !isWildcard(addr) {
		host = hostOf(addr)
	}
	_, number, _ := net.SplitHostPort(port.Addr().String())
	return net.JoinHostPort(host, number)
}

func (s *Server) replicaConfig(cfg Config, port net.Listener, metrics *prometheus.Registry) replica.Config {
	rc := replica.Config{
		Name:          cfg.ID,
		DataDir:       cfg.DataDir,
		Version:       Version(),
		Listener:      port,
		RaftAddr:      s.raftAddr,
		HTTPAddr:      s.httpAddr,
		Tokens:        cfg.tokens(),
		OwnUserOnly:   cfg.ownUserOnly(),
		Peers:         cfg.Peers,
		QuotaBytes:    cfg.QuotaBytes,
		SnapshotBytes: cfg.SnapshotBytes,
		Metrics:       metrics,
		Logger:        cfg.Logger,
	}
	if s.certs != nil {
		rc.TLS = s.certs.forPeers
	}
	if cfg.Join != "" {
		rc.Discover = func(ctx context.Context) ([]string, error) { return s.discover(ctx, cfg) }
	}
	return rc
}

func (s *Server) transportConfig(cfg Config, metrics *prometheus.Registry) transport.Config {
	tc := transport.Config{
		Backend:     s.replica,
		ClusterID:   s.replica.ClusterID,
		Tokens:      cfg.tokens(),
		ReadTokens:  cfg.readTokens(),
		OwnUserOnly: cfg.ownUserOnly(),
		Hosts:       []string{hostOf(cfg.HTTP), hostOf(s.httpAddr)},
		QuotaBytes:  cfg.QuotaBytes,
		Metrics:     metrics,
		Logger:      cfg.Logger,
	}
	if s.certs != nil {
		tc.TLS = &tls.Config{GetCertificate: s.certs.certificate}
	}
	return tc
}

// discover returns the raft addresses of the cluster that cfg.Join belongs to or,
// if the first to answer has none, of each server that it names.
func (s *Server) discover(ctx context.Context, cfg Config) (addrs []string, err error) {
	named := strings.Split(cfg.Join, ",")
	status, err := s.statusAt(ctx, named...)
	servers := status.Servers
	if err == nil && status.ClusterID == "" {
		servers = nil
		for _, addr := range named {
			status, failure := s.statusAt(ctx, addr)
			servers, err = append(servers, status.Servers...), cmp.Or(err, failure)
		}
	}
	for _, server := range servers {
		addrs = append(addrs, server.Raft)
	}
	return addrs, err
}

func (s *Server) statusAt(ctx context.Context, addrs ...string) (api.Status, error) {
	cc := client.Config{Addrs: addrs, Token: s.peerToken(), Patience: time.Second}
	if s.certs != nil {
		cc.TLS = s.certs.forPeers()
	}
	c, err := client.New(cc)
	if err != nil {
		return api.Status{}, fmt.Errorf("--join: %w", err)
	}
	defer c.Close()
	status, err := c.Status(ctx)
	if err == nil && len(status.Servers) == 0 {
		err = fmt.Errorf("the server %q runs an older release, and has no cluster yet", status.ID)
	}
	return status, err
}

// HTTPAddr returns the host:port at which clients reach the server.
func (s *Server) HTTPAddr() string { return s.httpAddr }

// RaftAddr returns the host:port at which the other servers reach it.
func (s *Server) RaftAddr() string { return s.raftAddr }

// Ready waits until the server is a voter, knows a leader and has caught up.
func (s *Server) Ready(ctx context.Context) error {
	for {
		err := s.replica.Ready()
		if err == nil {
			return nil
		}
		select {
		case <-s.Done():
			return cmp.Or(s.Err(), err)
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Done is closed when the server stops, through [Server.Close] or by itself: its
// disk has failed, say, or it was removed from its cluster.
func (s *Server) Done() <-chan struct{} { return s.replica.Done() }

// Err returns why the server stopped by itself, or nil if it has not.
func (s *Server) Err() error { return s.replica.Err() }

// Close hands over the lead, lets the requests in flight finish, and releases the
// ports and the data folder. It may be called more than once.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() error {
	s.stopBackups()
	s.replica.Leave()
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	_ = s.http.Shutdown(ctx) // a client that is too slow is cut off, which is no failure of the server
	s.serving.Wait()
	return s.replica.Close()
}

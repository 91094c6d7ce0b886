package private

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/replica"
	"github.com/nsd/nsd/internal/cluster/statedir"
	"github.com/nsd/nsd/internal/pki"
	"github.com/nsd/nsd/internal/settings"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/transport"
)

const (
	serverName = "private"
	quotaBytes = 2 << 30
	// certLife outlasts any job. The keys are never stored, and go with the server.
	certLife  = 20 * 365 * 24 * time.Hour
	drainTime = 5 * time.Second
	// lastCalls is how long launchers that have left their job may take to finish.
	lastCalls = 5 * time.Second
)

// A server is the replica and the HTTP layer of nsd serve, with no other voter.
type server struct {
	*port
	replica *replica.Replica
	owner   *statedir.Owner // nil if it keeps nothing
}

// startServer starts one on an owner's folder or in memory. It closes the owner if it fails.
func startServer(owner *statedir.Owner, host string, alone bool) (s *server, err error) {
	s = &server{owner: owner}
	if err = s.start(host, alone); err != nil {
		_ = s.close() // which can only say the same
		return nil, err
	}
	return s, nil
}

func (s *server) start(host string, alone bool) (err error) {
	machine := fsm.New()
	if s.owner != nil {
		if err := s.owner.Replay(replayer{machine}); err != nil {
			return err
		}
	}
	if s.port, err = listen(host, alone); err != nil {
		return err
	}
	raftPort, err := net.Listen("tcp", "127.0.0.1:0") // on which it calls only itself
	if err != nil {
		return err
	}
	if s.owner != nil {
		s.owner.SetContact(s.contact)
	}
	metrics := prometheus.NewRegistry()
	log := func(level slog.Level) *slog.Logger {
		return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	}
	s.replica, err = replica.Start(replica.Config{
		Name: serverName, Version: nsd.Version(), Lone: &replica.Lone{Machine: machine, Folder: s.owner},
		Listener: raftPort, RaftAddr: raftPort.Addr().String(), HTTPAddr: s.contact.Addrs[0], Tokens: []string{rand.Text()},
		QuotaBytes: quotaBytes, Metrics: metrics, Logger: log(slog.LevelWarn),
	})
	if err != nil {
		return err
	}
	s.serve(transport.Config{Backend: s.replica, ClusterID: s.replica.ClusterID, Metrics: metrics, Logger: log(slog.LevelError)})
	go func() {
		<-s.replica.Done()
		s.port.close() // a failed server must turn clients away
	}()
	for s.replica.Ready() != nil {
		select {
		case <-s.replica.Done():
			return s.replica.Err()
		case <-time.After(time.Millisecond):
		}
	}
	if s.owner == nil {
		return nil
	}
	config := settings.Settings{Addr: s.contact.Addrs, TokenFile: "token", TLSCA: "ca.pem"}
	return s.owner.Announce([]statedir.Notice{
		{Name: config.TokenFile, Data: []byte(s.contact.Token + "\n")},
		{Name: config.TLSCA, Data: s.contact.CA},
		{Name: settings.FileName, Data: config.Encode()},
	})
}

type replayer struct{ *fsm.Machine }

func (r replayer) Replay(index, term uint64, entry []byte) error {
	_, _, err := r.Apply(index, term, entry)
	return err
}

// outstay waits until nobody is connected, for at most limit. With members it also waits
// for every member to go, and limit counts only while one of the two kinds has.
func (s *server) outstay(limit time.Duration, members bool) {
	for since := time.Now(); time.Since(since) < limit && s.replica.Err() == nil; time.Sleep(5 * time.Millisecond) {
		switch connected, alive := s.conns.Load() > 0, members && s.hasMembers(); {
		case connected && alive:
			since = time.Now()
		case !connected && !alive:
			return
		}
	}
}

func (s *server) hasMembers() (alive bool) {
	for n := range state.Of(s.replica.Machine()).View().Namespaces("") {
		for range n.Members.LiveMembers() {
			return true
		}
	}
	return false
}

// close answers the requests in flight, and leaves a folder quick to open.
func (s *server) close() (err error) {
	if s.owner != nil {
		s.owner.Withdraw()
	}
	if s.port != nil {
		s.port.close()
	}
	if s.replica != nil {
		err = s.replica.Close()
	}
	if s.owner == nil {
		return err
	}
	if s.replica != nil && err == nil && s.replica.Err() == nil && s.owner.WantsSnapshot() {
		view := state.Of(s.replica.Machine()).View()
		_ = s.owner.Compact(view.Index, view.Save) // the log has it all
	}
	return cmp.Or(err, s.owner.Close())
}

// A port is a free one, with a fresh token and, off loopback, a fresh CA.
type port struct {
	net.Listener
	contact statedir.Contact
	at      *settings.Location // for this process
	tls     *tls.Config
	conns   atomic.Int64 // that are open
	close   func()
}

func listen(host string, alone bool) (p *port, err error) {
	p = &port{contact: statedir.Contact{Token: rand.Text()}}
	bind, ips := "127.0.0.1:0", []string{"127.0.0.1"}
	if !alone {
		bind, ips = ":0", ownIPs(host)
		if err := p.secure(ips); err != nil {
			return nil, err
		}
	}
	if p.Listener, err = net.Listen("tcp", bind); err != nil {
		return nil, fmt.Errorf("the private server has no port: %w", err)
	}
	_, number, _ := net.SplitHostPort(p.Addr().String())
	for _, ip := range ips {
		p.contact.Addrs = append(p.contact.Addrs, net.JoinHostPort(ip, number))
	}
	p.at = locationOf(p.contact, p.contact.Addrs[0]) // not loopback, as other nodes get the IP that the server sees
	p.at.Own, p.close = true, func() { p.Close() }
	return p, nil
}

func (p *port) secure(ips []string) error {
	ca, err := pki.NewCA("nsd private cluster", certLife)
	if err != nil {
		return err
	}
	own, err := pki.Issue(ca, serverName, append(ips, "127.0.0.1", "localhost"), certLife)
	p.contact.CA, p.tls = pki.PEM(ca), &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{own}}
	return err
}

func (p *port) serve(cfg transport.Config) {
	cfg.Tokens, cfg.TLS = []string{p.contact.Token}, p.tls
	http := transport.New(cfg)
	go http.Serve(p) //nolint:errcheck // the calls that then fail will say so
	p.close = sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		_ = http.Shutdown(ctx) // a client that is too slow is cut off
	})
}

func (p *port) Accept() (net.Conn, error) {
	conn, err := p.Listener.Accept()
	if err != nil {
		return nil, err
	}
	p.conns.Add(1)
	return countedConn{conn, sync.OnceFunc(func() { p.conns.Add(-1) })}, nil
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

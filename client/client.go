// Package client calls an nsd cluster.
//
// Make one [Client] and share it. From any one address it finds the other
// servers, prefers the leader, and moves on from a server that dies or hangs.
// Concurrent writes share requests, and a write that is sent again never acts
// twice.
//
// Most methods are one call of the HTTP API. Two do more: [Client.Join] makes the
// process a member of a job and keeps it so, and [Client.Work] runs a job's tasks.
//
// # Errors
//
// Test an error with errors.Is and an [api.Code], such as [api.NotFound]. Two
// codes say that no server gave an answer in time:
//
//   - [api.Unavailable]: nothing was changed.
//   - [api.OutcomeUnknown]: the write may have been applied.
//
// If the call's context ended, the error also matches the context's.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/settings"
	"github.com/nsd/nsd/internal/sockowner"
)

const (
	defaultPatience = 30 * time.Second
	// maxPatience keeps every retry well within the five minutes for which the
	// cluster remembers an idempotency key.
	maxPatience = 2 * time.Minute

	connectTimeout = 10 * time.Second
	idleTimeout    = 50 * time.Second
	maxIdleConns   = 1024 // for each server; a concurrent read takes one
)

// defaultAddr is a variable for the tests.
var defaultAddr = "127.0.0.1:7400"

var errClosed = errors.New("the client is closed")

// Config says how to reach a cluster. Its zero value reaches a local one.
type Config struct {
	// Addrs holds one or more servers, each as host:port or as an http:// or
	// https:// URL. The default is 127.0.0.1:7400. On Linux, a client with neither
	// a token nor TLS uses that only if this user or root listens there.
	Addrs []string
	// StateDir is a state folder, in place of Addrs, the token and TLS. Its server must be
	// running, as it is under nsd run and nsd work. The client follows it when it moves.
	StateDir string
	// Locate is for nsd's own commands, which also start that server.
	Locate settings.Locator
	// Token is the caller's token, if the cluster asks for one.
	Token string
	// TokenFile names a file that holds the token. It is read if Token is empty,
	// and again whenever a server refuses the token.
	TokenFile string
	// Namespace is where the calls act. The default is the token's namespace, or
	// else [api.DefaultNamespace].
	Namespace string
	// TLS, if set, makes an address without a scheme use HTTPS.
	TLS *tls.Config
	// Dial, if set, opens the connections in place of [net.Dialer.DialContext]: to
	// choose the source address, say.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// Patience is how long a call keeps trying while no server serves it. The
	// default is 30 seconds, and more than 2 minutes counts as 2 minutes. The
	// last attempt may take up to 5 seconds more; a context's deadline is exact.
	Patience time.Duration
	// OnWarning is told why a [Session] or [Client.Work] is held up and keeps trying:
	// the token is refused, or there is no space. Each cause is told at most once a
	// minute. The default logs it with [slog.Warn].
	OnWarning func(error)
}

// A Client is safe for concurrent use. It stays with the cluster that it first
// reaches, and refuses the servers of any other, whose IDs would clash.
type Client struct {
	token     *token
	namespace string
	patience  time.Duration
	transport *http.Transport
	nodeList  nodeList
	follower  *follower // nil without a state folder
	writes    coalescer
	watchers  jobWatchers
	warnings  warnings
	sessions  atomic.Int32 // that send heartbeats

	lifetime context.Context // ends with Close
	end      context.CancelCauseFunc
}

// New checks the configuration and returns a client. It makes no connection.
func New(cfg Config) (*Client, error) {
	if cfg.Patience < 0 {
		return nil, api.BadRequest.Errorf("patience is %v; give a positive duration", cfg.Patience)
	}
	if err := api.CheckNamespace(cmp.Or(cfg.Namespace, api.DefaultNamespace)); err != nil {
		return nil, err
	}
	token, err := newToken(cfg.Token, cfg.TokenFile)
	if err != nil {
		return nil, err
	}
	follower, err := newFollower(cfg)
	if err != nil {
		return nil, err
	}
	if len(cfg.Addrs) == 0 && follower == nil {
		if token.get() == "" && cfg.TLS == nil && cfg.Dial == nil {
			cfg.Dial = dialOwnUser
		}
		cfg.Addrs = []string{defaultAddr}
	}
	c := &Client{
		token:     token,
		namespace: cfg.Namespace,
		warnings:  warnings{tell: cfg.OnWarning},
		patience:  min(cmp.Or(cfg.Patience, defaultPatience), maxPatience),
		transport: newTransport(cfg.TLS, cfg.Dial),
		follower:  follower,
	}
	for _, addr := range cfg.Addrs {
		scheme, host, err := parseAddr(addr, cfg.TLS != nil)
		if err != nil {
			return nil, err
		}
		c.nodeList.addSeed(scheme, host)
	}
	c.lifetime, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

// Close ends the calls in progress and closes all connections.
func (c *Client) Close() {
	c.end(errClosed)
	c.transport.CloseIdleConnections()
	c.follower.close()
}

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// newTransport returns a transport that uses no proxy. The client calls it
// directly, so it follows no redirect either.
func newTransport(cfg *tls.Config, dial dialFunc) *http.Transport {
	if dial == nil {
		dial = (&net.Dialer{Timeout: connectTimeout}).DialContext
	}
	if cfg = cfg.Clone(); cfg != nil {
		cfg.NextProtos = nil // this transport speaks only HTTP/1.1
	}
	return &http.Transport{
		DialContext:         dial,
		TLSClientConfig:     cfg,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: maxIdleConns,
		IdleConnTimeout:     idleTimeout,
		DisableCompression:  true,
	}
}

// dialOwnUser keeps a user who named no server from handing work to whoever was
// first to listen at the default address.
func dialOwnUser(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := sockowner.Dial(ctx, &net.Dialer{Timeout: connectTimeout}, network, addr)
	if errors.Is(err, sockowner.ErrForeign) {
		err = api.Forbidden.Errorf("another user listens at %s (%v); start a server of your own on another port, "+
			"or, if you trust that one, name it in NSD_ADDR", addr, err)
	}
	return conn, err
}

// parseAddr returns the parts of a URL. The Python client takes the same addresses.
func parseAddr(addr string, secure bool) (scheme, host string, err error) {
	full := strings.TrimSpace(addr)
	isURL := strings.Contains(full, "://")
	switch {
	case !isURL && secure:
		full = "https://" + full
	case !isURL:
		full = "http://" + full
	}
	if strings.Contains(full, "://[") {
		full = strings.Replace(full, "%", "%25", 1) // as a URL spells the zone of an IPv6 address
	}
	u, err := url.Parse(full)
	if err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" &&
		u.User == nil && strings.Trim(u.Path, "/") == "" && u.RawQuery == "" {
		if _, err := strconv.ParseUint(u.Port(), 10, 16); err == nil || isURL && u.Port() == "" {
			return u.Scheme, strings.Replace(u.Host, "%", "%25", 1), nil
		}
	}
	return "", "", api.BadRequest.Errorf("address %q is neither host:port nor an http:// or https:// URL without a path", addr)
}

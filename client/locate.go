package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/settings"
)

// A follower keeps a client with the server of a state folder, which moves.
type follower struct {
	locate settings.Locator
	dial   dialFunc
	failed atomic.Pointer[settings.Location]

	mu      sync.Mutex
	current *site
}

// A site is one run of that server. Its token goes over its own transport, and so to no other.
type site struct {
	*settings.Location
	transport *http.Transport
}

// newFollower returns nil if cfg has no state folder.
func newFollower(cfg Config) (*follower, error) {
	switch {
	case cfg.StateDir == "":
		return nil, nil
	case len(cfg.Addrs) > 0 || cfg.Token != "" || cfg.TokenFile != "" || cfg.TLS != nil:
		return nil, api.BadRequest.Errorf("a state folder stands in for the addresses, the token and TLS; give it or them")
	case cfg.Locate != nil:
		return &follower{locate: cfg.Locate, dial: cfg.Dial}, nil
	}
	dir, err := filepath.Abs(cfg.StateDir) // the program may change its folder
	return &follower{locate: settings.Follow(dir), dial: cfg.Dial}, err
}

// A search is what one call knows of the server.
type search struct {
	began   time.Time
	at      *settings.Location
	missing error // why none is running
}

// follow finds the server for the next attempt. A call starts over when that has moved.
func (c *Client) follow(ctx context.Context, r *request, s *search, t *retryState) error {
	f := c.follower
	if f == nil {
		return nil
	}
	asked := time.Now()
	at, err := f.locate(ctx, settings.Call{Writes: r.method != http.MethodGet, Failed: f.failed.Swap(nil)})
	if err == nil {
		err = c.moveTo(at)
	}
	giveUp := t.giveUp.Add(time.Since(asked)) // a stall of the file system is waited out
	switch s.missing = nil; {
	case errors.Is(err, settings.ErrNotRunning):
		s.missing = err
		return nil
	case ctx.Err() != nil:
		return nil
	case err != nil && t.uncertain:
		return api.OutcomeUnknown.Errorf("the write may have been applied, but %v", err)
	case err != nil:
		return err
	case at != s.at:
		s.at, t.pass, t.failures, giveUp = at, nil, nil, time.Now().Add(c.patience)
	case at.Own:
		giveUp = time.Now().Add(c.patience)
	}
	if !t.uncertain || giveUp.Sub(s.began) < 2*maxPatience { // within the life of its idempotency key
		t.giveUp = giveUp
	}
	return nil
}

func (c *Client) moveTo(at *settings.Location) error {
	f := c.follower
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current != nil && f.current.Location == at {
		return nil
	}
	s := &site{at, newTransport(&tls.Config{RootCAs: at.Roots}, f.dial)}
	var nodes []*node
	for _, addr := range at.Addrs {
		scheme, host, err := parseAddr(addr, at.Roots != nil)
		if err != nil {
			return err
		}
		n := newNode(scheme, host, true)
		n.site, nodes = s, append(nodes, n)
	}
	f.current = s
	for _, old := range c.nodeList.replace(nodes) {
		old.open.abort(errMoved)
		old.site.transport.CloseIdleConnections()
	}
	return nil
}

var errMoved = errors.New("the server has moved")

// doubt has the next attempt check that n's server is still the one.
func (f *follower) doubt(n *node) {
	if f != nil {
		f.failed.Store(n.site.Location)
	}
}

func (f *follower) close() {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current != nil {
		f.current.transport.CloseIdleConnections()
	}
}

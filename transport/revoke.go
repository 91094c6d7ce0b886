package transport

import (
	"context"
	"sync"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/notify"
)

var errRevoked = api.Unauthorized.Errorf("the token was revoked; ask an admin for another")

// checkGrant says why a grant no longer holds, if it does not. A request asks
// again whenever it has been kept waiting: for its body, the leader or a change.
func (g *guard) checkGrant(gr grant) error {
	if !g.open {
		if now, ok := g.find(gr.token.hash); !ok || now != gr.token {
			return errRevoked
		}
	}
	return g.checkNamespace(gr.namespace)
}

func (g *guard) checkNamespace(name string) error {
	if name == "" {
		return nil
	}
	return g.store.ReadIn(name, func(*state.Namespace) {})
}

// watchedGrants has the grants that long requests have used, until they are revoked.
// A revocation then costs one check for each grant, and wakes only its own requests.
type watchedGrants struct {
	mu      sync.Mutex
	byGrant map[grant]watchedGrant
}

type watchedGrant struct {
	valid  context.Context
	revoke context.CancelFunc
}

// onRevoke has end called when the grant no longer holds, unless stop is called first.
func (g *guard) onRevoke(gr grant, end func()) (stop func() bool) {
	if g.open && gr.namespace == "" {
		return func() bool { return true }
	}
	g.watched.mu.Lock()
	defer g.watched.mu.Unlock()
	w, ok := g.watched.byGrant[gr]
	if !ok {
		w.valid, w.revoke = context.WithCancel(context.Background())
		g.watched.byGrant[gr] = w
		g.endIfRevoked(gr, w) // since the request was admitted
	}
	return context.AfterFunc(w.valid, end)
}

func (g *guard) endRevoked() {
	g.watched.mu.Lock()
	defer g.watched.mu.Unlock()
	for gr, w := range g.watched.byGrant {
		g.endIfRevoked(gr, w)
	}
}

func (g *guard) endIfRevoked(gr grant, w watchedGrant) {
	if g.checkGrant(gr) != nil {
		w.revoke()
		delete(g.watched.byGrant, gr)
	}
}

// followRevocations runs until ctx ends. A deleted namespace or a new snapshot
// wakes every topic, and so this too.
func (g *guard) followRevocations(ctx context.Context) {
	for ctx.Err() == nil {
		changed, stop := g.store.Watch(notify.Tokens)
		g.endRevoked()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		stop()
	}
}

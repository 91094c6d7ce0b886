package transport

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
)

// A token is what a secret stands for.
type token struct {
	hash       digest
	name       string // empty unless it is a stored one
	access     api.Access
	namespace  string // of a request that names none
	everywhere bool   // it may name any other
	suspended  bool
}

// A digest stands for a secret, so that the time of a search betrays nothing of it.
type digest = [sha256.Size]byte

// The tokens of a server's files, without their hashes.
var (
	fileAdmin  = token{access: api.AdminAccess, namespace: api.DefaultNamespace, everywhere: true}
	fileReader = token{access: api.ReadAccess, namespace: api.DefaultNamespace, everywhere: true}
)

// A guard knows the tokens: those of the server's files, and those of the state.
type guard struct {
	open        bool // the server has no tokens, so every caller that it admits is an admin
	ownUserOnly bool
	hosts       []string
	files       atomic.Pointer[map[digest]token]
	store       *state.Store

	catchUp sharedSync
	watched watchedGrants
}

func newGuard(stopping context.Context, cfg Config) *guard {
	g := &guard{
		open:        len(cfg.Tokens)+len(cfg.ReadTokens) == 0,
		ownUserOnly: cfg.OwnUserOnly,
		hosts:       []string{"localhost"},
		store:       state.Of(cfg.Backend.Machine()),
	}
	g.watched.byGrant = map[grant]watchedGrant{}
	g.catchUp.sync = func() error { return cfg.Backend.Sync(stopping) }
	for _, host := range cfg.Hosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	g.setFiles(cfg.Tokens, cfg.ReadTokens)
	return g
}

// SetTokens replaces [Config.Tokens] and [Config.ReadTokens], and ends the waits and
// streams of those that have gone. It does not change whether a token is asked for.
func (s *Server) SetTokens(tokens, readTokens []string) {
	s.guard.setFiles(tokens, readTokens)
	s.guard.endRevoked()
}

func (g *guard) setFiles(tokens, readTokens []string) {
	files := map[digest]token{}
	add := func(secrets []string, t token) {
		for _, secret := range secrets {
			t.hash = sha256.Sum256([]byte(secret))
			files[t.hash] = t
		}
	}
	add(tokens, fileAdmin)
	add(readTokens, fileReader)
	g.files.Store(&files)
}

func (g *guard) inFiles(hash digest) (token, bool) {
	t, ok := (*g.files.Load())[hash]
	return t, ok
}

// find returns the token with that hash, and whether it is let in, as far as this node knows.
func (g *guard) find(hash digest) (token, bool) {
	if t, ok := g.inFiles(hash); ok {
		return t, true
	}
	var stored api.Token
	var ok bool
	g.store.Read(func(s *state.State) { stored, ok = s.Tokens.Find(hash) })
	return token{
		hash:       hash,
		name:       stored.Name,
		access:     stored.Access,
		namespace:  cmp.Or(stored.Namespace, api.DefaultNamespace),
		everywhere: stored.Access == api.AdminAccess,
		suspended:  stored.Suspended,
	}, ok && !stored.Suspended
}

// authenticate returns the request's token. One that this node does not know may
// be new, so the node catches up before it refuses.
func (g *guard) authenticate(r *http.Request) (token, error) {
	if g.open {
		return fileAdmin, g.checkSite(r)
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return token{}, api.Unauthorized.Errorf("this server needs a token; send it as Authorization: Bearer TOKEN, or give nsd --token-file")
	}
	hash := sha256.Sum256([]byte(secret))
	if t, ok := g.find(hash); ok {
		return t, nil
	}
	err := g.catchUp.do()
	switch t, ok := g.find(hash); {
	case ok:
		return t, nil
	case err != nil:
		return token{}, api.Unavailable.Errorf("this server does not know the token, and cannot tell whether it is new: %s", api.AsError(err).Message)
	case t.suspended:
		return token{}, api.Unauthorized.Errorf("the token is suspended since the cluster was restored; ask an admin to run `nsd token resume %s`", t.name)
	}
	return token{}, api.Unauthorized.Errorf("the token is wrong, or was revoked; ask an admin for one")
}

// What wrong tokens may cost, however many arrive.
const (
	syncInterval   = 2 * time.Millisecond
	maxSyncWaiters = 1024
)

// A sharedSync lets all who wait to catch up share one question to the leader.
type sharedSync struct {
	sync    func() error
	waiters atomic.Int64

	mu           sync.Mutex // held during a round
	began, ended time.Time  // of the last round
	err          error
}

// do returns the result of a round that began after the call, or the failure of one that ended after it.
func (s *sharedSync) do() error {
	arrived := time.Now()
	defer s.waiters.Add(-1)
	if s.waiters.Add(1) > maxSyncWaiters {
		return api.Unavailable.Errorf("%d other unknown tokens are being checked; retry shortly", maxSyncWaiters)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.began.After(arrived) || s.err != nil && s.ended.After(arrived) {
		return s.err
	}
	time.Sleep(time.Until(s.began.Add(syncInterval)))
	s.began = time.Now()
	s.err = s.sync()
	s.ended = time.Now()
	return s.err
}

package peer

import (
	"context"
	"slices"
)

// A token is a secret that both ends of a connection know. It is never sent.
type token struct {
	secret string
	valid  context.Context // when it ends, the token's connections are closed
	revoke context.CancelFunc
}

// SetTokens replaces [Config.Tokens], and closes the connections that were opened,
// by either end, with one that has gone.
func (n *Network) SetTokens(secrets []string) {
	if len(secrets) == 0 {
		secrets = []string{""}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	old := n.tokens
	n.tokens = nil
	for _, secret := range secrets {
		t := token{secret: secret}
		if i := slices.IndexFunc(old, func(t token) bool { return t.secret == secret }); i >= 0 {
			t = old[i]
		} else {
			t.valid, t.revoke = context.WithCancel(context.Background())
		}
		n.tokens = append(n.tokens, t)
	}
	for _, t := range old {
		if !slices.Contains(secrets, t.secret) {
			t.revoke()
		}
	}
}

// currentTokens returns at least one.
func (n *Network) currentTokens() []token {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tokens
}

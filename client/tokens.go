package client

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"github.com/nsd/nsd/api"
)

// CreateToken adds a token for a namespace, or for the default one if that is empty.
// It makes the secret and sends only its hash, so nobody can get the secret again.
// It needs an admin token. A name that is taken is [api.Conflict].
func (c *Client) CreateToken(ctx context.Context, name string, access api.Access, namespace string) (secret string, t api.Token, err error) {
	secret = "nsd_" + rand.Text() // the prefix lets a scanner find one that has leaked
	op := api.PutToken{Name: name, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(secret))), Access: access, Namespace: namespace}
	if t, err = writeAlone[api.Token](ctx, c, op, route{http.MethodPut, "/v1/tokens/" + url.PathEscape(name), []string{"name"}}, nil); err != nil {
		return "", t, err
	}
	return secret, t, nil
}

// Tokens lists the tokens by name, except those in servers' files. It needs an admin token.
func (c *Client) Tokens(ctx context.Context, opts ...Option) iter.Seq2[api.Token, error] {
	return list[api.Token](ctx, c, "/v1/tokens", nil, opts)
}

// RevokeToken deletes a token. It needs an admin token.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return deleteAlone(ctx, c, api.DeleteToken{Name: name}, "/v1/tokens/"+url.PathEscape(name))
}

// ResumeToken lets a token in again that a restore has suspended. It needs an admin token.
func (c *Client) ResumeToken(ctx context.Context, name string) (api.Token, error) {
	to := route{http.MethodPost, "/v1/tokens/" + url.PathEscape(name) + "/resume", []string{"name"}}
	return writeAlone[api.Token](ctx, c, api.ResumeToken{Name: name}, to, nil)
}

// WhoAmI returns the name and access of the client's token, and the namespace of its calls.
func (c *Client) WhoAmI(ctx context.Context) (api.Identity, error) {
	return get[api.Identity](ctx, c, "/v1/whoami", nil, nil)
}

package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
)

// PutNamespace creates a namespace, or changes its quota. It needs an admin token.
func (c *Client) PutNamespace(ctx context.Context, op api.PutNamespace) (api.Namespace, error) {
	return writeAlone[api.Namespace](ctx, c, op, route{http.MethodPut, "/v1/namespaces/" + url.PathEscape(op.Name), []string{"name"}}, nil)
}

// Namespace returns a namespace's quota and use, or [api.NotFound].
func (c *Client) Namespace(ctx context.Context, name string, opts ...Option) (api.Namespace, error) {
	return getNamed[api.Namespace](ctx, c, "/v1/namespaces/", name, opts)
}

// Namespaces lists by name the namespaces that the token may read.
func (c *Client) Namespaces(ctx context.Context, opts ...Option) iter.Seq2[api.Namespace, error] {
	return list[api.Namespace](ctx, c, "/v1/namespaces", nil, opts)
}

// DeleteNamespace frees all that a namespace holds, and revokes its tokens. The name
// can never be used again. It is [api.Conflict] while the namespace has live members.
func (c *Client) DeleteNamespace(ctx context.Context, name string) error {
	return deleteAlone(ctx, c, api.DeleteNamespace{Name: name}, "/v1/namespaces/"+url.PathEscape(name))
}

// Usage returns what uses the space, with so many of each namespace's largest jobs. It
// covers [Config.Namespace] if that is set, and otherwise all that the token may read.
func (c *Client) Usage(ctx context.Context, jobs uint32, opts ...Option) (api.Usage, error) {
	return get[api.Usage](ctx, c, "/v1/usage", url.Values{"jobs": {fmt.Sprint(jobs)}}, opts)
}

// clusterPaths begin the routes that belong to no namespace. They must work even
// if the client's namespace is yet to be created.
var clusterPaths = []string{
	statusPath, "/v1/cluster", "/v1/backup", "/v1/handlers/", "/v1/namespaces", "/v1/tokens", "/livez",
}

func isClusterPath(path string) bool {
	return slices.ContainsFunc(clusterPaths, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

func (c *Client) setNamespace(r *request) {
	if c.namespace != "" && !isClusterPath(r.path) {
		r.set("namespace", c.namespace)
	}
}

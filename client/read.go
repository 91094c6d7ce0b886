package client

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsd/nsd/api"
)

// An Option changes how a call is answered.
type Option struct {
	apply func(*request)
}

// Stale reads one server's own copy, which needs no quorum and may be behind.
// The server is the first in [Config.Addrs], if it answers.
func Stale() Option {
	return Option{func(r *request) {
		r.set("stale", "true")
		r.local = true
	}}
}

// Wait lets a call wait up to d for what it asks about. When the time runs out,
// the call answers as it would have without the option. Only calls that say so
// take it, and those that write wait for [api.MaxWait] at most.
func Wait(d time.Duration) Option {
	return Option{func(r *request) { r.waitUntil = time.Now().Add(d) }}
}

// After makes a [Wait] last until something has moved on from n: a job's epoch, a
// group's count of drains, a key's version or a queue's count of done and dead tasks.
func After(n uint64) Option { return param("after", strconv.FormatUint(n, 10)) }

func param(name, value string) Option {
	return Option{func(r *request) { r.set(name, value) }}
}

func newRead(path string, query url.Values, opts []Option) request {
	r := request{method: http.MethodGet, path: path, query: maps.Clone(query)}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&r)
		}
	}
	return r
}

// fetch makes a request whose reply is JSON.
func fetch[Reply any](ctx context.Context, c *Client, r request) (Reply, error) {
	var reply Reply
	r.decode = func(_ http.Header, body []byte) error {
		var whole Reply // so that a failed attempt leaves nothing behind
		err := json.Unmarshal(body, &whole)
		if err == nil {
			reply = whole
		}
		return err
	}
	err := c.do(ctx, &r)
	return reply, err
}

// get reads one thing whose reply is JSON.
func get[Reply any](ctx context.Context, c *Client, path string, query url.Values, opts []Option) (reply Reply, err error) {
	r := newRead(path, query, opts)
	for range r.rounds() {
		reply, err = fetch[Reply](ctx, c, r)
	}
	return reply, err
}

// Get returns the JSON of any GET of the HTTP API, as the server sent it. The path is escaped, as in "/v1/tags/a%2Fb".
func (c *Client) Get(ctx context.Context, path string, query url.Values, opts ...Option) ([]byte, error) {
	if !strings.HasPrefix(path, "/") { // or it would be part of the host
		return nil, api.BadRequest.Errorf("the path %q must begin with /", path)
	}
	return get[jsontext.Value](ctx, c, path, query, opts)
}

// rounds yields once for each request that a read takes, which is more than once
// only if its wait is too long for one and that has run its course.
func (r *request) rounds() func(yield func() bool) {
	return func(yield func() bool) {
		for {
			began, last := time.Now(), r.waitLeft() <= api.MaxWait
			if !yield() || last || time.Since(began) < api.MaxWait-time.Second {
				return
			}
		}
	}
}

func getNamed[Reply any](ctx context.Context, c *Client, prefix, name string, opts []Option) (reply Reply, err error) {
	if err := api.CheckName("name", name); err != nil {
		return reply, err
	}
	return get[Reply](ctx, c, prefix+url.PathEscape(name), nil, opts)
}

// list reads page after page as the caller ranges. An error is the last item.
func list[Item any](ctx context.Context, c *Client, path string, query url.Values, opts []Option) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		r := newRead(path, query, opts)
		for {
			page, err := fetch[api.Page[Item]](ctx, c, r)
			if err != nil {
				var none Item
				yield(none, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			r.set("cursor", page.Next)
		}
	}
}

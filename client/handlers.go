package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/nsd/nsd/api"
)

// CallHandler calls a function that a program which embeds the server has
// registered. It runs on one server: the first in [Config.Addrs], if that answers.
// A call that may have arrived is never sent again, so a reply that is lost, or
// takes longer than [Config.Patience], is [api.OutcomeUnknown].
func (c *Client) CallHandler(ctx context.Context, name string, body []byte) (reply []byte, err error) {
	if err := api.CheckName("name", name); err != nil {
		return nil, err
	}
	if len(body) > api.MaxBodyBytes {
		return nil, api.TooLarge.Errorf("the body has %d bytes; the limit is %d", len(body), api.MaxBodyBytes)
	}
	err = c.do(ctx, &request{
		method: http.MethodPost,
		path:   "/v1/handlers/" + url.PathEscape(name),
		header: http.Header{"Content-Type": {"application/octet-stream"}},
		body:   body,
		writes: true, local: true, slow: true, once: true,
		decode: func(_ http.Header, body []byte) error {
			reply = body
			return nil
		},
	})
	return reply, err
}

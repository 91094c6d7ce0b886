package client

import (
	"context"
	"io"
	"net/url"

	"github.com/nsd/nsd/api"
)

// Dump writes one consistent view of "cells", "jobs", "tags", "types", "members",
// "meta" or "tasks" to w as text, or of the first four if kind is empty. After an
// error, w may hold a part.
func (c *Client) Dump(ctx context.Context, w io.Writer, kind string, opts ...Option) error {
	path := "/v1/dump"
	if kind != "" {
		if err := api.CheckName("kind", kind); err != nil {
			return err
		}
		path += "/" + url.PathEscape(kind)
	}
	return c.stream(ctx, w, path, opts)
}

// Backup writes the cluster's whole state to w. It needs the write token, and with
// [Stale] no quorum. After an error, w may hold a part.
func (c *Client) Backup(ctx context.Context, w io.Writer, opts ...Option) error {
	return c.stream(ctx, w, "/v1/backup", opts)
}

func (c *Client) stream(ctx context.Context, w io.Writer, path string, opts []Option) error {
	r := newRead(path, nil, opts)
	r.stream, r.slow = w, true
	return c.do(ctx, &r)
}

// copyStream passes a reply on to w. Once w has a byte, no other server can
// take over, so only a stall for the whole of the client's patience ends it.
func (a *attempt) copyStream(w io.Writer, body io.Reader) error {
	buf := make([]byte, 64<<10)
	written := 0
	for {
		n, err := body.Read(buf)
		if n > 0 {
			a.node.open.remove(a)
			a.deadline.Stop() // a slow w is not a stalled server
			if _, err := w.Write(buf[:n]); err != nil {
				return final{err}
			}
			written += n
			a.deadline.Reset(a.client.patience)
		}
		switch {
		case err == io.EOF:
			return nil
		case err != nil && written == 0:
			return err
		case err != nil:
			return final{noAnswer(a.call, api.Unavailable,
				"the stream from %s was cut off after %d bytes (%s); start again", a.node.addr, written, brief(a.cause(err)))}
		}
	}
}

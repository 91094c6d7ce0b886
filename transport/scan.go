package transport

import (
	"io"
	"net"
	"net/http"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state"
	"github.com/nsd/nsd/internal/state/dump"
)

type dumpRef struct {
	Kind string `json:"kind" in:"path"`
}

func dumpNames(c *call, req reading[none]) error {
	return dumpKind(c, reading[dumpRef]{Stale: req.Stale})
}

func dumpKind(c *call, req reading[dumpRef]) error {
	kind := req.Params.Kind
	if err := dump.Check(kind); err != nil {
		return err
	}
	return c.scan(c.scans, req.Stale, func() error {
		view, err := c.store.ViewOf(c.namespace)
		if err != nil {
			return err
		}
		return c.stream(textType, func(w io.Writer) error { return dump.Write(w, view, kind) })
	})
}

func backup(c *call, req reading[none]) error {
	if c.r.URL.Query().Has(namespaceParam) {
		return api.BadRequest.Errorf("a backup holds every namespace; leave out the query parameter %q", namespaceParam)
	}
	return c.scan(c.audits, req.Stale, func() error {
		c.audit(nil, "backup")
		return c.stream(binaryType, c.backend.Machine().Save)
	})
}

// readView is [call.read] on a copy, for a read that may take long enough to hold up writes.
func (c *call) readView(read func(*state.Namespace)) error {
	view, err := c.store.ViewOf(c.namespace)
	if err == nil {
		read(view)
	}
	return err
}

// scan runs a long read, of which only so many may run at once.
func (c *call) scan(slots *limiter, stale bool, read func() error) error {
	if err := c.take(slots, 1); err != nil {
		return err
	}
	defer c.release(slots, 1)
	if err := c.catchUp(stale); err != nil {
		return err
	}
	return read()
}

// stream sends a reply as write makes it, and breaks it off if its grant is revoked.
func (c *call) stream(contentType []string, write func(io.Writer) error) error {
	c.begin(http.StatusOK, contentType)
	if c.r.Method == http.MethodHead {
		return nil
	}
	if conn, ok := c.r.Context().Value(connKey{}).(net.Conn); ok {
		defer c.guard.onRevoke(c.grant, func() { conn.Close() })()
	}
	return write(c)
}

func hash(c *call, _ none) (api.Hash, error) {
	if err := c.take(c.scans, 1); err != nil {
		return api.Hash{}, err
	}
	defer c.release(c.scans, 1)
	return c.store.View().Hash(), nil
}

package transport

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/sockowner"
)

// refusalKey holds the answer to every request of a connection that is not admitted.
type refusalKey struct{}

// noteCaller checks a new connection against [Config.OwnUserOnly].
func noteCaller(ctx context.Context, conn net.Conn) context.Context {
	err := sockowner.Check(conn)
	switch {
	case err == nil:
		return ctx
	case errors.Is(err, sockowner.ErrForeign):
		err = api.Forbidden.Errorf("this server has no token, so it admits only its own user and root; " +
			"start one of your own, or ask its owner to give it a token")
	default:
		err = api.Unavailable.Errorf("this server has no token, and cannot tell which user is calling (%v); if that lasts, give it a token", err)
	}
	return context.WithValue(ctx, refusalKey{}, err)
}

func (c *call) checkCaller() error {
	if !c.guard.ownUserOnly {
		return nil
	}
	refusal, refused := c.r.Context().Value(refusalKey{}).(error)
	if refused {
		c.hangUp()
	}
	return refusal
}

// hangUp closes the connection after the reply, without waiting for the rest of the body.
func (c *call) hangUp() {
	c.w.Header().Set("Connection", "close")
	if c.r.ContentLength != 0 {
		// This fails only on a closed connection.
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now())
	}
}

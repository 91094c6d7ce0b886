package transport

import (
	"context"
	"errors"
	"net"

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
		c.w.Header().Set("Connection", "close")
		c.abandonBody()
	}
	return refusal
}

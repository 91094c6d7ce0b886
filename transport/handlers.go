package transport

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"

	"github.com/nsd/nsd/api"
)

type handler struct {
	needs audience
	run   func(ctx context.Context, namespace string, body []byte) ([]byte, error)
}

// Handle makes POST /v1/handlers/{name} call h for admins. It is safe while the server runs.
func (s *Server) Handle(name string, h func(ctx context.Context, body []byte) ([]byte, error)) error {
	if h == nil {
		return s.addHandler(name, handler{})
	}
	return s.addHandler(name, handler{admins, func(ctx context.Context, _ string, body []byte) ([]byte, error) { return h(ctx, body) }})
}

// HandleWriters is [Server.Handle] for every token that may write. h is given the caller's namespace.
func (s *Server) HandleWriters(name string, h func(ctx context.Context, namespace string, body []byte) ([]byte, error)) error {
	return s.addHandler(name, handler{writers, h})
}

func (s *Server) addHandler(name string, h handler) error {
	if err := api.CheckName("the handler's name", name); err != nil {
		return err
	}
	if h.run == nil {
		return api.BadRequest.Errorf("the handler %q is nil; give a function", name)
	}
	if _, taken := s.handlers.LoadOrStore(name, h); taken {
		return api.Conflict.Errorf("there is a handler %q already; choose another name", name)
	}
	return nil
}

type handlerRef struct {
	Name string `json:"name" in:"path"`
}

func callHandler(c *call, p handlerRef, body []byte) error {
	if err := c.refuseHeaders("Idempotency-Key"); err != nil {
		return err
	}
	h, ok := c.handlers.Load(p.Name)
	if !ok {
		return api.NotFound.Errorf("this server has no handler %q; ask a server whose program registers it", p.Name)
	}
	if err := c.token.checkAmong(h.(handler).needs); err != nil {
		return err
	}
	reply, err := c.runHandler(p.Name, h.(handler), body)
	if err != nil {
		return err
	}
	c.submitted = true // it has acted, should there be no room for its reply
	return c.replyRaw(reply)
}

func (c *call) runHandler(name string, h handler, body []byte) (reply []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.log.Error("a handler panicked", "handler", name, "panic", cause, "stack", string(debug.Stack()))
			err = api.HandlerFailed.Errorf("the handler %q panicked; the server's log has the cause", name)
		}
	}()
	ctx, cancel := context.WithCancel(c.r.Context())
	defer cancel()
	defer c.guard.onRevoke(c.grant, cancel)()
	reply, err = h.run(ctx, cmp.Or(c.namespace, api.DefaultNamespace), body)
	if _, coded := errors.AsType[*api.Error](err); err != nil && !coded {
		err = api.HandlerFailed.Errorf("the handler %q failed: %v", name, err)
	}
	return reply, err
}

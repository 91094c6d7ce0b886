package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/nsd/nsd/api"
)

func echo(_ context.Context, body []byte) ([]byte, error) { return body, nil }

func withEcho(s *Server, _ *backend) { must(0, s.Handle("echo", echo)) }

func TestHandlersAnswerOnlyWritersAndTakeNoKey(t *testing.T) {
	n := start(t, setup{Config: Config{Tokens: []string{"w"}, ReadTokens: []string{"r"}}, tune: withEcho})
	const call = "POST /v1/handlers/echo"
	n.do(call, "\xff<b>", bearer("w")).holds("\xff<b>").has("Content-Type", "application/octet-stream")
	n.do(call, "", bearer("r")).fails(api.Forbidden, "read-only")
	n.do(call, "", bearer("w"), "Idempotency-Key: k").fails(api.BadRequest, "Idempotency-Key")
	n.do("POST /v1/handlers/other", "", bearer("w")).fails(api.NotFound, `"other"`)
	if len(n.submitted()) > 0 || n.syncs.Load() > 0 {
		t.Error("a handler needed the cluster")
	}
}

func TestHandlersThatFail(t *testing.T) {
	n := start(t, setup{})
	must(0, n.server.Handle("f", func(_ context.Context, how []byte) ([]byte, error) {
		switch string(how) {
		case "coded":
			return nil, fmt.Errorf("wrapped: %w", api.Conflict.Errorf("busy"))
		case "plain":
			return nil, io.ErrUnexpectedEOF
		}
		panic("secret")
	}))
	n.do("POST /v1/handlers/f", "panic").fails(api.HandlerFailed, `"f" panicked`)
	n.do("POST /v1/handlers/f", "coded").fails(api.Conflict, "busy")
	n.do("POST /v1/handlers/f", "plain").fails(api.HandlerFailed, `"f" failed: unexpected EOF`)
}

func TestHandleRefusesWhatCouldNotBeCalled(t *testing.T) {
	s := start(t, setup{tune: withEcho}).server
	for err, want := range map[error]api.Code{
		s.Handle("echo", echo): api.Conflict, s.Handle("..", echo): api.BadRequest, s.Handle("x", nil): api.BadRequest,
	} {
		if !errors.Is(err, want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAHandlerForWritersLearnsTheCallersNamespace(t *testing.T) {
	n := startTeams(t, setup{})
	must(0, n.server.HandleWriters("where", func(_ context.Context, namespace string, _ []byte) ([]byte, error) {
		return []byte(namespace), nil
	}))
	const call = "POST /v1/handlers/where"
	n.do(call, "", bearer("a-write")).is("a")
	n.do(call, "", bearer("admin")).is("default")
	n.do(call+"?namespace=b", "", bearer("admin")).is("b")
	n.do(call+"?namespace=b", "", bearer("a-write")).fails(api.Forbidden, `"b"`)
	n.do(call, "", bearer("a-read")).fails(api.Forbidden, "read-only")
}

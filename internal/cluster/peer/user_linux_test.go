package peer

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/testkit/otheruser"
)

func TestOwnUserOnly(t *testing.T) {
	otheruser.Need(t)
	start := func(cfg Config, isOther bool) (*Network, Target) {
		port, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		cfg.Listener, cfg.Logger = port, slog.New(slog.DiscardHandler)
		if isOther {
			cfg.Listener = otheruser.Listener{Listener: port}
			cfg.Dial = func(_ context.Context, _, addr string) (net.Conn, error) { return otheruser.Dial(addr) }
		}
		n := New(cfg)
		n.Enter("ours")
		n.Start()
		t.Cleanup(n.Close)
		return n, Target{Addr: port.Addr().String()}
	}
	own, ownAddr := start(Config{OwnUserOnly: true}, false)
	other, otherAddr := start(Config{}, true)
	_, insecureAddr := start(Config{}, false)
	for name, err := range map[string]error{"from": other.Probe(t.Context(), ownAddr), "to": own.Probe(t.Context(), otherAddr)} {
		if err == nil || !strings.Contains(err.Error(), "forbidden") {
			t.Errorf("%s another user: got %v", name, err)
		}
	}
	for name, err := range map[string]error{"own": own.Probe(t.Context(), ownAddr), "insecure": other.Probe(t.Context(), insecureAddr)} {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

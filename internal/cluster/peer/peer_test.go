package peer

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	echo  = Method[string, string]{Name: "echo"}
	intro = Method[string, string]{Name: "intro", Intro: true}
)

type end struct{ id, cluster, token string }

// start runs a network that echoes. It closes itself on "die" and refuses "no".
func (e end) start(t *testing.T, addr string) (*Network, Target) {
	t.Helper()
	port, err := net.Listen("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	n := New(Config{Listener: port, ID: e.id, Tokens: strings.Fields(e.token), Logger: slog.New(slog.DiscardHandler)})
	for _, m := range []Method[string, string]{echo, intro} {
		m.Handle(n, func(_ context.Context, text string) (string, error) {
			switch text {
			case "die":
				n.Close()
				<-t.Context().Done()
			case "no":
				return "", api.Conflict.Errorf("no")
			}
			return text, nil
		})
	}
	n.Enter(e.cluster)
	n.Start()
	t.Cleanup(n.Close)
	return n, Target{ID: e.id, Addr: addr}
}

func TestWhoIsLetIn(t *testing.T) {
	_, to := end{"a", "ours", "secret"}.start(t, testcluster.FreeAddr(t))
	for name, tc := range map[string]struct {
		from    end
		method  Method[string, string]
		target  string
		refusal string
	}{
		"a member":               {end{"b", "ours", "secret"}, echo, "a", ""},
		"a newcomer's intro":     {end{"b", "", "secret"}, intro, "", ""},
		"a newcomer's call":      {end{"b", "", "secret"}, echo, "a", "no cluster yet"},
		"a wrong token":          {end{"b", "ours", "guess"}, echo, "a", "tokens differ"},
		"an intro with no token": {end{"b", "", ""}, intro, "", "tokens differ"},
		"another cluster":        {end{"b", "theirs", "secret"}, echo, "a", "of cluster ours"},
		"its intro":              {end{"b", "theirs", "secret"}, intro, "", "of cluster ours"},
		"another target":         {end{"b", "ours", "secret"}, echo, "z", "taken its address"},
	} {
		n, _ := tc.from.start(t, testcluster.FreeAddr(t))
		got, err := tc.method.Call(t.Context(), n, Target{ID: tc.target, Addr: to.Addr}, "hello")
		if tc.refusal == "" && got != "hello" ||
			tc.refusal != "" && (!errors.Is(err, api.Unavailable) || !strings.Contains(err.Error(), tc.refusal)) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAListenerMustProveTheTokenToo(t *testing.T) {
	n, to := end{"a", "ours", "secret"}.start(t, testcluster.FreeAddr(t))
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		var h hello
		_ = errors.Join(send(far, challenge{Protocol: protocol}), receive(far, &h), send(far, verdict{Proof: h.Proof}))
	}()
	if _, err := n.greet(near, to, forRaft); err == nil || !strings.Contains(err.Error(), "does not know the token") {
		t.Errorf("a listener that echoes the proof: got %v", err)
	}
}

func TestAFailedCallSaysWhetherItWasSent(t *testing.T) {
	n, _ := end{"a", "ours", ""}.start(t, testcluster.FreeAddr(t))
	b := end{"b", "ours", ""}
	_, to := b.start(t, testcluster.FreeAddr(t))
	for _, step := range []struct {
		text string
		want api.Code
	}{{"no", api.Conflict}, {"die", api.OutcomeUnknown}, {"hello", api.Unavailable}} {
		if _, err := echo.Call(t.Context(), n, to, step.text); !errors.Is(err, step.want) {
			t.Fatalf("%s: got %v, want %s", step.text, err, step.want)
		}
	}
	b.start(t, to.Addr)
	if got, err := echo.Call(t.Context(), n, to, "again"); got != "again" {
		t.Errorf("after a restart: got %q, %v", got, err)
	}
}

func TestOnlyARefusalOrTheWrongServerMeansGone(t *testing.T) {
	n, _ := end{"a", "ours", ""}.start(t, testcluster.FreeAddr(t))
	_, locked := end{"b", "ours", "secret"}.start(t, testcluster.FreeAddr(t))
	_, alive := end{"c", "ours", ""}.start(t, testcluster.FreeAddr(t))
	mute, err := net.Listen("tcp", testcluster.FreeAddr(t))
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	for to, want := range map[Target]bool{
		alive:                             false,
		locked:                            false,
		{"c", mute.Addr().String()}:       false,
		{"c", testcluster.FreeAddr(t)}:    true,
		{"c before its wipe", alive.Addr}: true,
	} {
		if err := n.Probe(t.Context(), to); IsGone(err) != want {
			t.Errorf("%v: got %v", to, err)
		}
	}
}

func TestATokenIsReplaced(t *testing.T) {
	a, toA := end{"a", "ours", "old new"}.start(t, testcluster.FreeAddr(t))
	b, toB := end{"b", "ours", "old"}.start(t, testcluster.FreeAddr(t))
	c, _ := end{"c", "ours", "new old"}.start(t, testcluster.FreeAddr(t))
	open := func(from *Network, to Target) net.Conn {
		t.Helper()
		conn, err := from.dial(t.Context(), to, forWatch)
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.SetDeadline(time.Now().Add(testcluster.Patience))
		return conn
	}
	accepted, dialed, kept := open(b, toA), open(a, toB), open(c, toA)
	if err := c.Probe(t.Context(), toB); err == nil {
		t.Error("a dialer proved more than its first token")
	}

	a.SetTokens([]string{"new"})
	for name, conn := range map[string]net.Conn{"accepted": accepted, "dialed": dialed} {
		if _, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the connection that was %s with the old token: got %v", name, err)
		}
	}
	_ = kept.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
	if _, err := kept.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the connection with the new token: got %v", err)
	}
	if err := b.Probe(t.Context(), toA); err == nil || IsGone(err) {
		t.Errorf("a new connection with the old token: got %v", err)
	}
}

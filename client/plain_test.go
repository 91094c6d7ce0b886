package client

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// A tap notes whether a text was written to its connection.
type tap struct {
	net.Conn
	text string
	seen *atomic.Bool
}

func (c tap) Write(p []byte) (int, error) {
	if strings.Contains(string(p), c.text) {
		c.seen.Store(true)
	}
	return c.Conn.Write(p)
}

func TestTheTokenGoesInPlainTextOnlyToAPlainServer(t *testing.T) {
	t.Parallel()
	for _, secure := range []bool{false, true} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"state":"leader"}`)
		}))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		if secure {
			server.StartTLS()
		} else {
			server.Start()
		}
		defer server.Close()
		var seen atomic.Bool
		c, err := New(Config{
			Addrs: []string{"a.example:7400"}, Token: "secret",
			Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
				return tap{conn, "secret", &seen}, err
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		_, err = c.Status(t.Context())
		if refused := err != nil && strings.Contains(err.Error(), "--tls-ca"); refused != secure || seen.Load() == secure {
			t.Errorf("with TLS %v: got %v, and the token was sent: %v", secure, err, seen.Load())
		}
	}
}

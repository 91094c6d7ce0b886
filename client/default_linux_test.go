package client

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/otheruser"
)

// It replaces the default address, and so must not run in parallel.
func TestDefaultAddressMustBeTheUsersOwn(t *testing.T) {
	otheruser.Need(t)
	defer func(addr string) { defaultAddr = addr }(defaultAddr)
	for name, tc := range map[string]struct {
		other, named, refused bool
		token                 string
	}{
		"own":                     {},
		"another's":               {other: true, refused: true},
		"another's, named":        {other: true, named: true},
		"another's, with a token": {other: true, token: "secret"},
	} {
		t.Run(name, func(t *testing.T) {
			var asked atomic.Bool
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				asked.Store(true)
				_, _ = io.WriteString(w, `{"state":"leader"}`)
			}))
			if tc.other {
				server.Listener = otheruser.Listener{Listener: server.Listener}
			}
			server.Start()
			defer server.Close()
			defaultAddr = server.Listener.Addr().String()
			cfg := Config{Token: tc.token}
			if tc.named {
				cfg.Addrs = []string{defaultAddr}
			}
			c, err := New(cfg)
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			_, err = c.Status(t.Context())
			if errors.Is(err, api.Forbidden) != tc.refused || (err == nil) == tc.refused || asked.Load() == tc.refused {
				t.Errorf("got %v, and the server was asked: %v", err, asked.Load())
			}
		})
	}
}

package transport

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/otheruser"
)

func TestARelayAdmitsOnlyItsUserAndOnlyToRead(t *testing.T) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	relay := NewRelay("secret", func(_ context.Context, path string, query url.Values) ([]byte, error) {
		if path == "/v1/whoami" {
			return nil, api.Unauthorized.Errorf("revoked")
		}
		return []byte("read " + path + "?" + query.Encode()), nil
	})
	go relay.Serve(l) //nolint:errcheck // the requests would fail
	defer relay.Close()

	var via http.Transport
	via.DisableKeepAlives = true
	ask := func(line, header string, status int, want string) {
		t.Helper()
		method, path, _ := strings.Cut(line, " ")
		req := must(http.NewRequestWithContext(t.Context(), method, "http://"+l.Addr().String()+path, nil))
		if name, value, given := strings.Cut(header, ": "); name == "Host" {
			req.Host = value
		} else if given {
			req.Header.Set(name, value)
		}
		resp, err := via.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if body := string(must(io.ReadAll(resp.Body))); resp.StatusCode != status || !strings.Contains(body, want) {
			t.Errorf("%s, %s: %d %.200s; want %d %s", line, header, resp.StatusCode, body, status, want)
		}
	}
	ask("GET /secret/ui/", "", http.StatusOK, "<!doctype html>")
	ask("GET /secret/ui", "", http.StatusFound, "/secret/ui/")
	ask("GET /secret/", "", http.StatusFound, "/secret/ui/")
	ask("GET /secret/v1/tags/a%2Fb?stale=true", "Host: localhost:9", http.StatusOK, "read /v1/tags/a%2Fb?stale=true") // through a tunnel
	ask("GET /secret/v1/whoami", "", http.StatusForbidden, "the token of nsd ui")
	for _, path := range []string{"/", "/ui/", "/v1/jobs", "/secre/v1/jobs", "/secrets/v1/jobs", "/secret"} {
		ask("GET "+path, "", http.StatusForbidden, "the whole address")
	}
	for _, line := range []string{"POST /secret/v1/tags", "DELETE /secret/v1/jobs/0", "GET /secret/v1/backup", "GET /secret/v1/tokens"} {
		ask(line, "", http.StatusForbidden, "only reads")
	}
	ask("GET /secret/v1/jobs", "Sec-Fetch-Site: same-site", http.StatusForbidden, "other sites")
	ask("GET /secret/v1/jobs", "Host: other.example", http.StatusForbidden, "other.example")

	otheruser.Need(t)
	via.DialContext = func(_ context.Context, _, addr string) (net.Conn, error) { return otheruser.Dial(addr) }
	ask("GET /secret/v1/jobs", "", http.StatusForbidden, "user 54321")
}

package client

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
)

// accept makes every server refuse all tokens but one.
func (m *mockCluster) accept(token string) {
	for _, s := range m.servers {
		s.on("", s.admitting(token))
	}
}

func (s *mockServer) admitting(token string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			refuse(api.Unauthorized)(w, r)
			return
		}
		s.serve(w, r)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestARefusedTokenIsReadAgain(t *testing.T) {
	m := newCluster(t, 1)
	t.Chdir(t.TempDir())
	file, _ := filepath.Abs("token")
	writeFile(t, file, "old\n")
	m.accept("old")
	c := connect(t, Config{Addrs: []string{m.servers[0].addr}, TokenFile: "token"})
	mustAssign(t, c, "x")
	t.Chdir(t.TempDir())

	m.accept("new")
	for _, text := range []string{"old\n", "", "new\nold\n", "n\tew"} {
		writeFile(t, file, text)
		_, err := c.NewTag(t.Context())
		wantError(t, err, api.Unauthorized)
		equal(t, "token", c.token.get(), "old")
	}
	writeFile(t, file, "\ufeffnew\r\n")
	tag, err := c.NewTag(t.Context())
	equal(t, "outcome", outcome{tag, err}, outcome{tag: api.FirstTag + 1})
}

func TestWhichRequestsNameTheNamespace(t *testing.T) {
	for namespace, want := range map[string]string{"": "", "default": "/v1/batch /v1/tags/x /v1/whoami", "vision": "/v1/batch /v1/tags/x /v1/whoami"} {
		m := newCluster(t, 1)
		c, ctx := connect(t, Config{Addrs: []string{m.servers[0].addr}, Namespace: namespace}), t.Context()
		mustAssign(t, c, "x")
		_, _ = c.Tag(ctx, "x", Wait(ample))
		_, _ = c.WhoAmI(ctx)
		_, _ = c.Health(ctx)
		_, _ = c.PutNamespace(ctx, api.PutNamespace{Name: "vision"})
		_ = c.RevokeToken(ctx, "ci")
		var paths []string
		for _, r := range m.requests("/") {
			if r.URL.Query().Has("namespace") {
				equal(t, r.path, r.URL.Query().Get("namespace"), namespace)
				paths = append(paths, r.path)
			}
		}
		equal(t, "paths in "+namespace, strings.Join(paths, " "), want)
	}
	_, err := New(Config{Namespace: "a&b"})
	wantError(t, err, api.BadRequest, "namespace")
}

func TestConfigFromEnv(t *testing.T) {
	m, file := newCluster(t, 2), filepath.Join(t.TempDir(), "token")
	m.accept("secret")
	writeFile(t, file, "secret\n")
	t.Setenv("NSD_ADDR", m.servers[1].addr+" , "+m.servers[0].addr+", ")
	t.Setenv("NSD_TOKEN_FILE", file)
	t.Setenv("NSD_NAMESPACE", "vision")
	t.Setenv("NSD_TLS_CA", "")
	cfg, err := ConfigFromEnv()
	equal(t, "error", err, nil)
	equal(t, "addresses", len(cfg.Addrs), 2)
	mustAssign(t, connect(t, cfg), "x")
	equal(t, "query", m.requests("/v1/batch")[0].URL.RawQuery, "namespace=vision")

	t.Setenv("NSD_TLS_CA", file)
	if _, err := ConfigFromEnv(); err == nil || !strings.Contains(err.Error(), "NSD_TLS_CA") {
		t.Errorf("got %v for a CA file with no certificate", err)
	}
}

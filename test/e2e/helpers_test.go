package e2e

import (
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestMain(m *testing.M) {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: dialHosts}
	_ = flag.Set("test.parallel", "4") // a default: these tests mostly wait
	os.Exit(m.Run())
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// wantLine checks that err is one line with all of the parts.
func wantLine(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v; want one line with %q", err, part)
		}
	}
}

// config describes a server with no peers, whose folder does not exist yet.
func config(t *testing.T, id string) nsd.Config {
	return nsd.Config{
		ID: id, DataDir: filepath.Join(t.TempDir(), id), HTTP: testcluster.FreeAddr(t), Raft: testcluster.FreeAddr(t),
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

func founders(t *testing.T) (configs []nsd.Config) {
	peers := map[string]string{}
	for _, id := range []string{"a", "b", "c"} {
		cfg := config(t, id)
		peers[id], cfg.Peers = cfg.Raft, peers
		configs = append(configs, cfg)
	}
	return configs
}

func launch(t *testing.T, cfg nsd.Config) *nsd.Server {
	t.Helper()
	s, err := nsd.Start(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// start launches servers, and waits until all are ready.
func start(t *testing.T, configs ...nsd.Config) (servers []*nsd.Server) {
	t.Helper()
	for _, cfg := range configs {
		servers = append(servers, launch(t, cfg))
	}
	ctx, cancel := context.WithTimeout(t.Context(), testcluster.Patience)
	defer cancel()
	for _, s := range servers {
		must(t, s.Ready(ctx))
	}
	return servers
}

func connect(t *testing.T, s *nsd.Server, adjust ...func(*client.Config)) *client.Client {
	t.Helper()
	cfg := client.Config{Addrs: []string{s.HTTPAddr()}}
	for _, f := range adjust {
		f(&cfg)
	}
	c, err := client.New(cfg)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// assigns checks that name gets the nth tag.
func assigns(t *testing.T, c *client.Client, name string, nth uint32) {
	t.Helper()
	if tag, err := c.AssignTag(t.Context(), name); err != nil || tag != api.FirstTag+nth {
		t.Fatalf("%q got the tag %d, %v; want %d", name, tag, err, api.FirstTag+nth)
	}
}

func wantEqual(t *testing.T, c *client.Client, servers int) {
	t.Helper()
	if v, err := c.Verify(t.Context()); err != nil || !v.Equal || len(v.Servers) != servers {
		t.Fatalf("verify: got %+v, %v", v, err)
	}
}

// request makes one plain call with no retry, and returns the reply's body.
func request(t *testing.T, addr, call, body string) string {
	t.Helper()
	return requestAs(t, "", addr, call, "", body)
}

func requestAs(t *testing.T, token, addr, call, key, body string) string {
	t.Helper()
	method, path, _ := strings.Cut(call, " ")
	req, err := http.NewRequestWithContext(t.Context(), method, "http://"+addr+path, strings.NewReader(body))
	must(t, err)
	if req.Close = true; key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	must(t, err)
	return string(reply)
}

// snapshotOf returns the folder of a server's snapshot, once it has one.
func snapshotOf(t *testing.T, dataDir string) (dir string) {
	t.Helper()
	testcluster.Eventually(t, "a snapshot", func() error {
		found, _ := filepath.Glob(filepath.Join(dataDir, "snapshots", "*"))
		if len(found) != 1 || strings.HasSuffix(found[0], ".tmp") {
			return errors.New("there is not exactly one")
		}
		dir = found[0]
		return nil
	})
	return dir
}

package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// secure gives a server the tokens and a certificate from ca, and has it trust the rest too.
func secure(t *testing.T, cfg *nsd.Config, ca *testcluster.CA, alsoTrusted ...*testcluster.CA) {
	if cfg.TLSCert == "" {
		dir := t.TempDir()
		cfg.TLSCert, cfg.TLSKey, cfg.TLSCA = filepath.Join(dir, "cert"), filepath.Join(dir, "key"), filepath.Join(dir, "ca")
	}
	cfg.Token, cfg.ReadToken = "write", "read"
	ca.WriteFiles(cfg.TLSCert, cfg.TLSKey, cfg.TLSCA, alsoTrusted...)
}

func as(token string, ca *testcluster.CA) func(*client.Config) {
	return func(cfg *client.Config) { cfg.Token, cfg.TLS = token, ca.ClientTLS() }
}

// serves reports whether addr shows a certificate from ca.
func serves(addr string, ca *testcluster.CA) bool {
	conn, err := tls.Dial("tcp", addr, ca.ClientTLS())
	return err == nil && conn.Close() == nil
}

func TestTokensAndTLS(t *testing.T) {
	t.Parallel()
	ca, configs := testcluster.NewCA(t), founders(t)
	for i := range configs {
		secure(t, &configs[i], ca)
	}
	s := start(t, configs...)[0]
	assigns(t, connect(t, s, as("write", ca)), "x", 0)
	reader := connect(t, s, as("read", ca))
	if _, err := reader.Tag(t.Context(), "x"); err != nil {
		t.Errorf("a read with the read token: %v", err)
	}
	for token, want := range map[string]api.Code{"read": api.Forbidden, "guess": api.Unauthorized, "": api.Unauthorized} {
		c := connect(t, s, as(token, ca))
		if _, err := c.NewTag(t.Context()); !errors.Is(err, want) || !errors.Is(c.RemoveServer(t.Context(), "b"), want) {
			t.Errorf("the token %q: got %v, want %s", token, err, want)
		}
	}
	if reply := request(t, s.HTTPAddr(), "GET /livez", ""); !strings.Contains(reply, "HTTPS") {
		t.Errorf("plain HTTP got %q", reply)
	}

	conn, err := tls.Dial("tcp", s.RaftAddr(), ca.ClientTLS())
	must(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	wantLine(t, err, "certificate required")
}

func TestTheCAIsReplacedWithNoRestart(t *testing.T) {
	t.Parallel()
	old, next, cfg := testcluster.NewCA(t), testcluster.NewCA(t), config(t, "a")
	secure(t, &cfg, old)
	joiner := config(t, "b")
	must(t, start(t, cfg)[0].Close())
	cfg.Join = joiner.HTTP
	s := start(t, cfg)[0]

	must(t, os.WriteFile(cfg.TLSKey, nil, 0o600))
	if wantLine(t, s.ReloadTLS(), "--tls-key"); !serves(s.HTTPAddr(), old) {
		t.Error("a bad file put the old certificate out of use")
	}
	secure(t, &cfg, next)
	stranger := config(t, "stranger")
	secure(t, &stranger, testcluster.NewCA(t))
	must(t, os.Rename(stranger.TLSCA, cfg.TLSCA))
	wantLine(t, s.ReloadTLS(), "would be refused by the other servers")
	secure(t, &cfg, next)
	if must(t, s.ReloadTLS()); serves(s.HTTPAddr(), old) || !serves(s.HTTPAddr(), next) {
		t.Error("the old certificate is still in use")
	}
	joiner.Join = s.HTTPAddr()
	secure(t, &joiner, next)
	wantEqual(t, connect(t, start(t, joiner)[0], as("write", next)), 2)
}

func TestAPeerThatCannotProveItselfIsKeptOutAndToldWhy(t *testing.T) {
	t.Parallel()
	ca, member := testcluster.NewCA(t), config(t, "a")
	secure(t, &member, ca)
	c := connect(t, start(t, member)[0], as("write", ca))

	logs := map[string]string{}
	for want, spoil := range map[string]func(*nsd.Config){
		"the tokens differ": func(cfg *nsd.Config) { secure(t, cfg, ca); cfg.Token = "guess" },
		"tls:":              func(cfg *nsd.Config) { secure(t, cfg, testcluster.NewCA(t), ca) },
		"uses TLS":          func(cfg *nsd.Config) { cfg.Token = "write" },
	} {
		cfg := config(t, fmt.Sprint("b", len(logs)))
		cfg.Peers = map[string]string{"a": member.Raft, cfg.ID: cfg.Raft}
		log, err := os.Create(filepath.Join(t.TempDir(), "log"))
		must(t, err)
		t.Cleanup(func() { log.Close() })
		logs[want], cfg.Logger = log.Name(), slog.New(slog.NewTextHandler(log, nil))
		spoil(&cfg)
		launch(t, cfg)
	}
	for want, path := range logs {
		var text []byte
		testcluster.Eventually(t, "a complaint", func() error {
			if text, _ = os.ReadFile(path); len(text) == 0 {
				return errors.New("the log is empty")
			}
			return nil
		})
		if !strings.Contains(string(text), want) {
			t.Errorf("got %s, want %q", text, want)
		}
	}
	wantEqual(t, c, 1)
}

package nsd_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testcluster"
)

type identity struct {
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

// issue returns a certificate for the tests' host, or a new CA if ca is nil.
func issue(t *testing.T, ca *identity) *identity {
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.ParseIP(testcluster.Host)}, IsCA: ca == nil, BasicConstraintsValid: true,
	}
	if ca == nil {
		ca = &identity{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, public, ca.key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return &identity{cert, key}
}

// secure gives a server the tokens and a certificate from ca, and has it trust the rest too.
func secure(t *testing.T, cfg *nsd.Config, ca *identity, alsoTrusted ...*identity) {
	if cfg.TLSCert == "" {
		dir := t.TempDir()
		cfg.TLSCert, cfg.TLSKey, cfg.TLSCA = filepath.Join(dir, "cert"), filepath.Join(dir, "key"), filepath.Join(dir, "ca")
	}
	cfg.Token, cfg.ReadToken = "write", "read"
	own := issue(t, ca)
	key, err := x509.MarshalPKCS8PrivateKey(own.key)
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	var trusted []byte
	for _, ca := range append(alsoTrusted, ca) {
		trusted = append(trusted, encode("CERTIFICATE", ca.cert.Raw)...)
	}
	must(t, err, os.WriteFile(cfg.TLSCA, trusted, 0o600),
		os.WriteFile(cfg.TLSCert, encode("CERTIFICATE", own.cert.Raw), 0o600),
		os.WriteFile(cfg.TLSKey, encode("PRIVATE KEY", key), 0o600))
}

func (ca *identity) trust() *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(ca.cert)
	return &tls.Config{RootCAs: pool}
}

func as(token string, ca *identity) func(*client.Config) {
	return func(cfg *client.Config) { cfg.Token, cfg.TLS = token, ca.trust() }
}

// serves reports whether addr shows a certificate from ca.
func serves(addr string, ca *identity) bool {
	conn, err := tls.Dial("tcp", addr, ca.trust())
	return err == nil && conn.Close() == nil
}

func TestTokensAndTLS(t *testing.T) {
	t.Parallel()
	ca, configs := issue(t, nil), founders(t)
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
	if reply := request(t, s.HTTPAddr(), "GET /livez", "", ""); !strings.Contains(reply, "HTTPS") {
		t.Errorf("plain HTTP got %q", reply)
	}

	conn, err := tls.Dial("tcp", s.RaftAddr(), ca.trust())
	must(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	wantLine(t, err, "certificate required")
}

func TestTheCAIsReplacedWithNoRestart(t *testing.T) {
	t.Parallel()
	old, next, cfg := issue(t, nil), issue(t, nil), config(t, "a")
	secure(t, &cfg, old)
	s := start(t, cfg)[0]

	must(t, os.WriteFile(cfg.TLSKey, nil, 0o600))
	if wantLine(t, s.ReloadTLS(), "--tls-key"); !serves(s.HTTPAddr(), old) {
		t.Error("a bad file put the old certificate out of use")
	}
	secure(t, &cfg, next)
	stranger := config(t, "stranger")
	secure(t, &stranger, issue(t, nil))
	must(t, os.Rename(stranger.TLSCA, cfg.TLSCA))
	wantLine(t, s.ReloadTLS(), "would be refused by the other servers")
	secure(t, &cfg, next)
	if must(t, s.ReloadTLS()); serves(s.HTTPAddr(), old) || !serves(s.HTTPAddr(), next) {
		t.Error("the old certificate is still in use")
	}
	joiner := config(t, "b")
	joiner.Join = s.HTTPAddr()
	secure(t, &joiner, next)
	wantEqual(t, connect(t, start(t, joiner)[0], as("write", next)), 2)
}

func TestAPeerThatCannotProveItselfIsKeptOutAndToldWhy(t *testing.T) {
	t.Parallel()
	ca, member := issue(t, nil), config(t, "a")
	secure(t, &member, ca)
	c := connect(t, start(t, member)[0], as("write", ca))

	logs := map[string]string{}
	for want, spoil := range map[string]func(*nsd.Config){
		"the tokens differ": func(cfg *nsd.Config) { secure(t, cfg, ca); cfg.Token = "guess" },
		"tls:":              func(cfg *nsd.Config) { secure(t, cfg, issue(t, nil), ca) },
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

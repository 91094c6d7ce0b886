package faults

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

// An access is how a cluster is secured. The zero value has no TLS and no token.
type access struct {
	ca               *testcluster.CA
	token, readToken string
	namespace        string   // that callers name, if any
	flags            []string // that give a server the tokens
}

func secureAccess(t *testing.T) access {
	a := access{ca: testcluster.NewCA(t), token: rand.Text(), readToken: rand.Text()}
	for flag, token := range map[string]string{"--token-file": a.token, "--read-token-file": a.readToken} {
		path := filepath.Join(t.TempDir(), "token")
		if err := os.WriteFile(path, []byte(token), 0o600); err != nil {
			t.Fatal(err)
		}
		a.flags = append(a.flags, flag, path)
	}
	return a
}

// tls returns a caller's settings, or nil.
func (a access) tls() *tls.Config {
	if a.ca == nil {
		return nil
	}
	return a.ca.ClientTLS()
}

func (a access) url(addr, path string) string {
	switch {
	case a.namespace != "" && strings.Contains(path, "?"):
		path += "&namespace=" + a.namespace
	case a.namespace != "":
		path += "?namespace=" + a.namespace
	}
	if a.ca == nil {
		return "http://" + addr + path
	}
	return "https://" + addr + path
}

// checkSecure fails a run that is secure only in name.
func (b *testbed) checkSecure(a access) {
	for token, want := range map[string]api.Code{"": api.Unauthorized, a.readToken: api.Forbidden} {
		cl := newClient(b.t, access{ca: a.ca, token: token}, b.addrs())
		if _, err := cl.NewTag(b.t.Context()); !errors.Is(err, want) {
			b.t.Fatalf("a write with the token %q: got %v, want %s", token, err, want)
		}
	}
	for _, n := range b.members {
		conn, err := tls.Dial("tcp", n.Raft, a.tls())
		if err == nil {
			_ = conn.SetDeadline(time.Now().Add(patience)) // the read tells of any failure
			_, err = conn.Read(make([]byte, 1))
			conn.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "certificate required") {
			b.t.Fatalf("the raft port of %s, to a caller with no certificate: got %v", n.ID, err)
		}
	}
}

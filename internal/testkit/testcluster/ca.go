package testcluster

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"time"

	"github.com/nsd/nsd/internal/pki"
)

const certLife = 365 * 24 * time.Hour

// A CA is a certificate authority that lasts for one test.
type CA struct {
	t    T
	root tls.Certificate
}

// NewCA returns an authority that no other trusts.
func NewCA(t T) *CA {
	t.Helper()
	root, err := pki.NewCA(rand.Text(), certLife)
	if err != nil {
		t.Fatalf("make a CA: %v", err)
	}
	return &CA{t, root}
}

// issue returns a new certificate for [Host].
func (ca *CA) issue() tls.Certificate {
	ca.t.Helper()
	own, err := pki.Issue(ca.root, rand.Text(), []string{Host}, certLife)
	if err != nil {
		ca.t.Fatalf("make a certificate: %v", err)
	}
	return own
}

// ClientTLS returns settings that trust this CA alone, and show no certificate.
func (ca *CA) ClientTLS() *tls.Config {
	pool := x509.NewCertPool()
	pool.AddCert(ca.root.Leaf)
	return &tls.Config{RootCAs: pool}
}

// PeerTLS returns settings for either end of a connection between servers.
func (ca *CA) PeerTLS() *tls.Config {
	ca.t.Helper()
	cfg := ca.ClientTLS()
	cfg.Certificates, cfg.ServerName = []tls.Certificate{ca.issue()}, Host
	cfg.ClientCAs, cfg.ClientAuth = cfg.RootCAs, tls.RequireAndVerifyClientCert
	return cfg
}

// WriteFiles writes a server's --tls-cert, --tls-key and --tls-ca. The
// certificate is new, and the last file holds this CA and those also trusted.
func (ca *CA) WriteFiles(certFile, keyFile, caFile string, alsoTrusted ...*CA) {
	ca.t.Helper()
	var trusted []byte
	for _, each := range append(alsoTrusted, ca) {
		trusted = append(trusted, pki.PEM(each.root)...)
	}
	own := ca.issue()
	err := errors.Join(os.WriteFile(caFile, trusted, 0o600),
		os.WriteFile(certFile, pki.PEM(own), 0o600),
		os.WriteFile(keyFile, pki.KeyPEM(own), 0o600))
	if err != nil {
		ca.t.Fatalf("write the TLS files: %v", err)
	}
}

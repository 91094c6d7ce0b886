package testcluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"
)

// A CA is a certificate authority that lasts for one test.
type CA struct {
	t    T
	root tls.Certificate
}

// NewCA returns an authority that no other trusts.
func NewCA(t T) *CA {
	t.Helper()
	return &CA{t, newCertificate(t, nil)}
}

// newCertificate returns a certificate for [Host], or a root if parent is nil.
func newCertificate(t T, parent *tls.Certificate) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // which browsers take too
	if err != nil {
		t.Fatalf("make a key: %v", err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().AddDate(1, 0, 0),
		IPAddresses: []net.IP{net.ParseIP(Host)}, IsCA: parent == nil, BasicConstraintsValid: true,
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		t.Fatalf("make a certificate: %v", err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatalf("read a new certificate: %v", err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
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
	cfg.Certificates, cfg.ServerName = []tls.Certificate{newCertificate(ca.t, &ca.root)}, Host
	cfg.ClientCAs, cfg.ClientAuth = cfg.RootCAs, tls.RequireAndVerifyClientCert
	return cfg
}

// WriteFiles writes a server's --tls-cert, --tls-key and --tls-ca. The
// certificate is new, and the last file holds this CA and those also trusted.
func (ca *CA) WriteFiles(certFile, keyFile, caFile string, alsoTrusted ...*CA) {
	ca.t.Helper()
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	var trusted []byte
	for _, each := range append(alsoTrusted, ca) {
		trusted = append(trusted, encode("CERTIFICATE", each.root.Leaf.Raw)...)
	}
	own := newCertificate(ca.t, &ca.root)
	key, err := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	err = errors.Join(err, os.WriteFile(caFile, trusted, 0o600),
		os.WriteFile(certFile, encode("CERTIFICATE", own.Leaf.Raw), 0o600),
		os.WriteFile(keyFile, encode("PRIVATE KEY", key), 0o600))
	if err != nil {
		ca.t.Fatalf("write the TLS files: %v", err)
	}
}

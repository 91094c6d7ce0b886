package nsd

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync/atomic"
)

// certs holds the TLS files as they were last read.
type certs struct {
	certFile, keyFile, caFile string
	host                      string // the one that peers dial
	current                   atomic.Pointer[tls.Config]
}

// loadCerts returns nil if cfg has no TLS.
func loadCerts(cfg Config) (*certs, error) {
	if cfg.TLSCert == "" {
		return nil, nil
	}
	c := &certs{certFile: cfg.TLSCert, keyFile: cfg.TLSKey, caFile: cfg.TLSCA, host: hostOf(cmp.Or(cfg.AdvertiseRaft, cfg.Raft))}
	return c, c.load()
}

func (c *certs) load() error {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert %s with --tls-key %s: %w", c.certFile, c.keyFile, err)
	}
	pem, err := os.ReadFile(c.caFile)
	if err != nil {
		return fmt.Errorf("--tls-ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return fmt.Errorf("--tls-ca %s holds no PEM certificate", c.caFile)
	}
	if err := c.check(pair, pool); err != nil {
		return fmt.Errorf("--tls-cert %s would be refused by the other servers: %w; "+
			"it must be signed by --tls-ca, name %s, and allow server and client authentication", c.certFile, err, c.host)
	}
	c.current.Store(&tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{pair},
		RootCAs:      pool,
		ClientCAs:    pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	})
	return nil
}

// check does what a peer will do. Connections that are open would hide a bad
// certificate until the next election, which nobody could then win.
func (c *certs) check(pair tls.Certificate, roots *x509.CertPool) error {
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), DNSName: c.host}
	for _, der := range pair.Certificate[1:] {
		if cert, err := x509.ParseCertificate(der); err == nil {
			opts.Intermediates.AddCert(cert)
		}
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		opts.KeyUsages = []x509.ExtKeyUsage{usage}
		if _, err := pair.Leaf.Verify(opts); err != nil {
			return err
		}
	}
	return nil
}

// forPeers returns settings under which each end checks the other's certificate.
func (c *certs) forPeers() *tls.Config { return c.current.Load() }

func (c *certs) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return &c.current.Load().Certificates[0], nil
}

// ReloadTLS reads the certificate, the key and the CA again, for new connections.
// If one is bad, the old ones stay in use. Without TLS it does nothing.
func (s *Server) ReloadTLS() error {
	if s.certs == nil {
		return nil
	}
	return s.certs.load()
}

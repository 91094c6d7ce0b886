package nsd

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nsd/nsd/internal/certpool"
)

// certs holds the TLS files as they were last read.
type certs struct {
	certFile, keyFile, caFile string
	host                      string // the one that peers dial
	current                   atomic.Pointer[tls.Config]
	expiry                    *prometheus.GaugeVec
}

// loadCerts returns nil if cfg has no TLS.
func loadCerts(cfg Config) (*certs, error) {
	if cfg.TLSCert == "" {
		return nil, nil
	}
	c := &certs{certFile: cfg.TLSCert, keyFile: cfg.TLSKey, caFile: cfg.TLSCA, host: hostOf(cmp.Or(cfg.AdvertiseRaft, cfg.Raft))}
	c.expiry = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "nsd_certificate_expiry_timestamp_seconds",
		Help: "When the server's certificate expires, and when the CA that signed it does.",
	}, []string{"certificate"})
	return c, c.load()
}

// metrics returns none without TLS.
func (c *certs) metrics() []prometheus.Collector {
	if c == nil {
		return nil
	}
	return []prometheus.Collector{c.expiry}
}

func (c *certs) load() error {
	pair, err := certpool.ReadPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("--tls-cert %s with --tls-key %s: %w", c.certFile, c.keyFile, err)
	}
	pool, err := certpool.Read(c.caFile)
	if err != nil {
		return fmt.Errorf("--tls-ca: %w", err)
	}
	chains, err := c.check(pair, pool)
	if err != nil {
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
	c.expiry.WithLabelValues("server").Set(float64(pair.Leaf.NotAfter.Unix()))
	c.expiry.WithLabelValues("ca").Set(float64(caExpiry(chains)))
	return nil
}

// caExpiry returns the Unix time until which some chain has no expired CA. Other
// CAs in the file, such as one that is being replaced, do not count.
func caExpiry(chains [][]*x509.Certificate) (latest int64) {
	for _, chain := range chains {
		issuers := chain[min(1, len(chain)-1):] // a certificate may be its own CA
		first := slices.MinFunc(issuers, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		latest = max(latest, first.NotAfter.Unix())
	}
	return latest
}

// check does what a peer will do. Connections that are open would hide a bad
// certificate until the next election, which nobody could then win.
func (c *certs) check(pair tls.Certificate, roots *x509.CertPool) (chains [][]*x509.Certificate, err error) {
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), DNSName: c.host}
	for _, der := range pair.Certificate[1:] {
		if cert, err := x509.ParseCertificate(der); err == nil {
			opts.Intermediates.AddCert(cert)
		}
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		opts.KeyUsages = []x509.ExtKeyUsage{usage}
		if chains, err = pair.Leaf.Verify(opts); err != nil {
			return nil, err
		}
	}
	return chains, nil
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

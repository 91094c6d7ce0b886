// Package pki makes a certificate authority, and the certificates of servers.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

// backdate covers a machine whose clock is behind.
const backdate = 24 * time.Hour

// NewCA returns an authority that signs only servers' certificates.
func NewCA(name string, life time.Duration) (tls.Certificate, error) {
	return create(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, newKey(), life)
}

// Issue returns a certificate for a server with these names and IPs, good for both
// ends of a connection.
func Issue(ca tls.Certificate, name string, hosts []string, life time.Duration) (tls.Certificate, error) {
	template := serverTemplate(name)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return create(template, &ca, newKey(), life)
}

// Renew is [Issue] with the names and the key of an older certificate.
func Renew(ca, old tls.Certificate, life time.Duration) (tls.Certificate, error) {
	template := serverTemplate(old.Leaf.Subject.CommonName)
	template.DNSNames, template.IPAddresses = old.Leaf.DNSNames, old.Leaf.IPAddresses
	return create(template, &ca, old.PrivateKey.(crypto.Signer), life)
}

func serverTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
}

// newKey uses a curve that browsers take too.
func newKey() crypto.Signer {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // that reader never fails
	return key
}

// create signs with the certificate's own key if there is no parent.
func create(template *x509.Certificate, parent *tls.Certificate, key crypto.Signer, life time.Duration) (tls.Certificate, error) {
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Now().Add(-backdate), time.Now().Add(life), true
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("cannot make a certificate for %s: %w", template.Subject.CommonName, err)
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// PEM returns a certificate without its key.
func PEM(c tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Leaf.Raw})
}

// KeyPEM returns the key of a certificate from this package.
func KeyPEM(c tls.Certificate) []byte {
	der, _ := x509.MarshalPKCS8PrivateKey(c.PrivateKey) // which fails only for an unknown kind of key
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

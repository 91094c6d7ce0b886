// Package certpool reads the PEM files of certificates and keys, for servers and clients.
package certpool

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/nsd/nsd/internal/lines"
)

// maxFileMiB is several times a bundle of all public CAs.
const maxFileMiB = 4

// Read returns the certificates in a file.
func Read(path string) (*x509.CertPool, error) {
	text, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

// ReadPublic returns the certificates in a file as PEM, without any key that it also holds.
func ReadPublic(path string) (certs []byte, _ error) {
	text, err := readPEM(path)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certs = append(certs, pem.EncodeToMemory(block)...)
		}
	}
	return certs, err
}

// ReadPair returns a certificate with its key.
func ReadPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := readPEM(certFile)
	key, keyErr := readPEM(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

func readPEM(path string) ([]byte, error) {
	text, err := lines.ReadFile(path, maxFileMiB)
	if err != nil {
		return nil, err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// A block is passed over in silence unless its marker begins a line.
	var tidy []byte
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\r' || r == '\n' }) {
		tidy = append(append(tidy, strings.Trim(line, " \t\ufeff")...), '\n')
	}
	return tidy, nil
}

package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/certpool"
	"github.com/nsd/nsd/internal/lines"
)

// connection holds the flags of every client command. A noun embeds it, and its
// verbs then get a client as an argument of Run.
type connection struct {
	Addr      []string      `group:"Connection:" env:"NSD_ADDR" placeholder:"HOST:PORT" help:"One or more servers; the rest are discovered. Default: 127.0.0.1:7400."`
	TokenFile string        `group:"Connection:" env:"NSD_TOKEN_FILE" placeholder:"FILE" help:"File that holds the token."`
	Namespace string        `group:"Connection:" env:"NSD_NAMESPACE" placeholder:"NAME" help:"The namespace to work in. Default: that of the token, or else default."`
	TLSCA     string        `group:"Connection:" env:"NSD_TLS_CA" name:"tls-ca" placeholder:"FILE" help:"Use TLS, and trust the PEM certificates in this file."`
	Timeout   time.Duration `group:"Connection:" env:"NSD_TIMEOUT" default:"5s" help:"How long each call keeps trying to reach the cluster."`
	JSON      bool          `help:"Print each result as one line of JSON."`
}

// ProvideClient is called by kong for a Run method that takes a client.
func (c *connection) ProvideClient() (*client.Client, error) {
	if c.Timeout <= 0 {
		return nil, usageError{errors.New("--timeout must be more than 0")}
	}
	token, err := lines.ReadToken(c.TokenFile)
	if err != nil {
		return nil, fmt.Errorf("--token-file: %w", err)
	}
	trust, err := readCA(c.TLSCA)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	if last := len(c.Addr) - 1; last > 0 && c.Addr[last] != "" && strings.TrimSpace(c.Addr[last]) == "" {
		c.Addr = c.Addr[:last] // kong drops a last comma, but not one with a space after it
	}
	for i, addr := range c.Addr {
		c.Addr[i] = strings.TrimSpace(addr)
	}
	cl, err := client.New(client.Config{
		Addrs: c.Addr, Token: token, TokenFile: c.TokenFile, Namespace: c.Namespace, TLS: trust, Patience: c.Timeout,
		OnWarning: func(err error) { go printError(os.Stderr, err) }, // a full pipe must not hold up a launcher
	})
	if err != nil {
		return nil, usageError{err}
	}
	if len(c.Addr) == 0 { // only now, since the client checks who listens at an address that nobody named
		c.Addr = []string{fmt.Sprint("127.0.0.1:", defaultPort)}
	}
	return cl, nil
}

func readCA(path string) (*tls.Config, error) {
	if path == "" {
		return nil, nil
	}
	roots, err := certpool.Read(path)
	if err != nil {
		return nil, err
	}
	return &tls.Config{RootCAs: roots}, nil
}

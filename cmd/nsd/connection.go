package main

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/private"
	"github.com/nsd/nsd/internal/settings"
)

const defaultTimeout = 5 * time.Second

// connection holds the flags of every client command. A noun embeds it, and its
// verbs then get a client as an argument of Run.
type connection struct {
	// Package settings reads the variables that have no tag, since it matters what a flag gave.
	Addr      []string       `group:"Connection:" placeholder:"HOST:PORT" help:"One or more servers; the rest are discovered. Default: 127.0.0.1:7400 ($$NSD_ADDR)."`
	StateDir  *string        `group:"Connection:" placeholder:"DIR" help:"Use this state folder, in place of servers ($$NSD_STATE_DIR)."`
	Config    *string        `group:"Connection:" placeholder:"DIR" help:"A folder whose config.json has these settings. Default: ~/.config/nsd ($$NSD_CONFIG)."`
	TokenFile string         `group:"Connection:" placeholder:"FILE" help:"File that holds the token ($$NSD_TOKEN_FILE)."`
	Namespace string         `group:"Connection:" env:"NSD_NAMESPACE" placeholder:"NAME" help:"The namespace to work in. Default: that of the token, or else default."`
	TLSCA     string         `group:"Connection:" name:"tls-ca" placeholder:"FILE" help:"Use TLS, and trust the PEM certificates in this file ($$NSD_TLS_CA)."`
	Timeout   *time.Duration `group:"Connection:" env:"NSD_TIMEOUT" placeholder:"5s" help:"How long each call keeps trying to reach the cluster."`
	JSON      bool           `help:"Print each result as one line of JSON."`

	conn *private.Conn
}

// flags returns the settings on the command line.
func (c *connection) flags() (s settings.Settings, config string, _ error) {
	s = settings.Settings{Addr: settings.SplitAddrs(strings.Join(c.Addr, ",")), TokenFile: c.TokenFile, TLSCA: c.TLSCA, Namespace: c.Namespace}
	s.StateDir, s.Timeout, config = valueOf(c.StateDir), valueOf(c.Timeout), valueOf(c.Config)
	switch {
	case c.Timeout != nil && s.Timeout <= 0:
		return s, "", usageError{errors.New("--timeout must be more than 0")}
	case c.StateDir != nil && s.StateDir == "", c.Config != nil && config == "":
		return s, "", usageError{errors.New("--state-dir and --config need a folder, and one is empty")}
	}
	return s, config, nil
}

func valueOf[T any](flag *T) T { return *cmp.Or(flag, new(T)) }

// target returns the cluster that the flags, the variables and the configuration name.
func (c *connection) target() (t private.Target, _ error) {
	flags, config, err := c.flags()
	if err != nil {
		return t, err
	}
	if t.Settings, err = settings.Resolve(flags, config); err != nil {
		return t, usageError{err}
	}
	t.Timeout = cmp.Or(t.Timeout, defaultTimeout)
	return t, nil
}

// ProvideClient is called by kong for each method that takes a client.
func (c *connection) ProvideClient() (*client.Client, error) {
	if c.conn != nil {
		return c.conn.Client, nil
	}
	t, err := c.target()
	if err != nil {
		return nil, err
	}
	if c.conn, err = t.Command(); err != nil {
		return nil, err
	}
	return c.conn.Client, nil
}

func (c *connection) disconnect() {
	if c.conn == nil {
		return
	}
	if err := c.conn.Close(); err != nil { // the command's own work is done
		printError(os.Stderr, err)
	}
}

// runCommand runs a command, and then ends any server that it has started.
func runCommand(command *kong.Context, out *printer) error {
	for _, step := range command.Path {
		if node := step.Node(); node != nil && node.Target.CanAddr() {
			if c, ok := node.Target.Addr().Interface().(interface{ disconnect() }); ok {
				defer c.disconnect()
			}
		}
	}
	return command.Run(out)
}

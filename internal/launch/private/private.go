// Package private connects a command to its cluster, and brings one where there is none.
//
// A private cluster is one server inside a launcher. With a state folder its log is
// there, and any process that needs the server and finds none running starts it.
package private

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/certpool"
	"github.com/nsd/nsd/internal/cluster/statedir"
	"github.com/nsd/nsd/internal/lines"
	"github.com/nsd/nsd/internal/retry"
	"github.com/nsd/nsd/internal/settings"
	"github.com/nsd/nsd/internal/table/record"
)

const (
	// probeLimit is how long a server may take to tell its status.
	probeLimit = 2 * time.Second
	// watchGap is how often a launcher asks a state folder's server for that.
	watchGap = time.Second
)

// A Target says which cluster to use. It is plain data, and may hold a secret.
type Target struct {
	settings.Settings

	// Private brings a server that keeps nothing. Alone keeps it on loopback, as no other
	// node takes part, and Standalone also tells children of it.
	Private, Alone, Standalone bool
	// Running leaves it to others to start a state folder's server.
	Running bool
	// Host is a name by which other nodes reach this one, if one is known.
	Host string

	// [Conn.Others] has these: the cluster that StateDir must hold, or another node's private server.
	Cluster string
	Contact *statedir.Contact

	// WrapFS lets tests and the benchmark stand between a state folder and its file system.
	WrapFS func(statedir.FS) statedir.FS `codec:"-"`
}

// Configured reports whether the user has said anything of a cluster.
func (t Target) Configured() bool {
	return t.Addr != nil || t.StateDir != "" || t.TokenFile != "" || t.TLSCA != ""
}

// OrPrivate makes the target private if no cluster is configured and none answers at the default address.
func (t Target) OrPrivate(ctx context.Context) Target {
	if t.Configured() || t.Private {
		return t
	}
	if t.Private = !defaultAnswers(ctx); t.Private {
		t.Namespace = ""
	}
	return t
}

// Encode returns the target for [Reconnect].
func (t Target) Encode() []byte { return record.Append(nil, t) }

// Reconnect is [Target.Client] in another process.
func Reconnect(encoded []byte) (*client.Client, error) {
	var t Target
	if _, err := record.Decode(encoded, &t); err != nil {
		return nil, err
	}
	return t.Client()
}

// Client returns a client that starts no server.
func (t Target) Client() (*client.Client, error) {
	if t.Contact == nil {
		return t.client(nil)
	}
	at, err := reach(context.Background(), *t.Contact, t.Timeout)
	if err != nil {
		return nil, api.Unavailable.Errorf("the job's first node cannot be reached from here: %v; "+
			"the nodes must be able to connect to each other's ports", err)
	}
	return t.clientAt(at)
}

func (t Target) clientAt(at *settings.Location) (*client.Client, error) {
	cfg := client.Config{Addrs: at.Addrs, Token: at.Token}
	if at.Roots != nil {
		cfg.TLS = &tls.Config{RootCAs: at.Roots}
	}
	return t.newClient(cfg)
}

func (t Target) client(locate settings.Locator) (*client.Client, error) {
	cfg := client.Config{Addrs: t.Addr, TokenFile: t.TokenFile, StateDir: t.StateDir, Locate: locate}
	var err error
	if cfg.Token, err = lines.ReadToken(t.TokenFile); err != nil {
		return nil, fmt.Errorf("--token-file: %w", err)
	}
	if t.TLSCA != "" {
		cfg.TLS = new(tls.Config)
		if cfg.TLS.RootCAs, err = certpool.Read(t.TLSCA); err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
	}
	return t.newClient(cfg)
}

// A SettingError is a setting that cannot work, whatever the cluster holds.
type SettingError struct{ error }

func (t Target) newClient(cfg client.Config) (*client.Client, error) {
	cfg.Namespace, cfg.Patience = t.Namespace, t.Timeout
	if cfg.Locate != nil { // for a server that takes calls and shows no life
		cfg.Patience += statedir.DeadAfter
	}
	cfg.OnWarning = func(err error) { go warn(err) } // a full pipe must not hold up a launcher
	cl, err := client.New(cfg)
	if err != nil {
		return nil, SettingError{err}
	}
	return cl, nil
}

func warn(err error) { fmt.Fprintln(os.Stderr, "nsd:", err) }

// A Conn is a client, and whatever runs in this process for it.
type Conn struct {
	Client *client.Client
	// Env lets a child call the cluster.
	Env []string
	// Others is the target for the other nodes of a job.
	Others Target
	// Scratch is a folder that Close removes, if there is one.
	Scratch string

	end func() error
}

// Close ends the client. A server of this process stays until the other launchers have
// gone, or with a state folder leaves it to them.
func (c *Conn) Close() error {
	if c.Client != nil {
		c.Client.Close()
	}
	if c.Scratch != "" {
		defer os.RemoveAll(c.Scratch)
	}
	end := c.end
	if c.end = nil; end == nil {
		return nil
	}
	return end()
}

// Command connects a command that starts no children. On a state folder with no server,
// it runs one while it writes, and otherwise reads the folder.
func (t Target) Command() (c *Conn, err error) {
	c = new(Conn)
	var locate settings.Locator
	if t.StateDir != "" {
		l := newLocator(t, false)
		locate, c.end = l.locate, l.close
	}
	c.Client, err = t.client(locate)
	return c, err
}

// Open connects a launcher to a cluster that has answered. Children inherit this process's
// variables, so it unsets those that could name another.
func (t Target) Open(ctx context.Context) (*Conn, error) {
	c := &Conn{Others: t}
	c.Others.Host = ""
	open := c.openCluster
	switch {
	case t.StateDir != "":
		open = c.openFolder
	case t.Private:
		open = c.openPrivate
	}
	if err := open(ctx, t); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if t.Namespace != "" {
		c.Env = append(c.Env, "NSD_NAMESPACE="+t.Namespace)
	}
	for _, name := range settings.Variables {
		os.Unsetenv(name)
	}
	return c, nil
}

func (c *Conn) openCluster(ctx context.Context, t Target) (err error) {
	if c.Client, err = t.Client(); err != nil {
		return err
	}
	status, err := c.Client.Status(ctx)
	if err != nil || t.Contact != nil {
		return err
	}
	addrs := withOtherServers(t.Addr, status)
	if c.Env = []string{"NSD_ADDR=" + addrs}; t.Addr != nil {
		c.Others.Addr = strings.Split(addrs, ",") // a guardian may need one long after the given server has gone
	}
	if !t.Configured() {
		c.Env = append(c.Env, "NSD_DEFAULT_ADDR="+defaultAddr)
	}
	return cmp.Or(c.exportPath("NSD_TOKEN_FILE", t.TokenFile), c.exportPath("NSD_TLS_CA", t.TLSCA))
}

func (c *Conn) openFolder(ctx context.Context, t Target) (err error) {
	if t.StateDir, err = filepath.Abs(t.StateDir); err != nil {
		return err
	}
	var locate settings.Locator
	if !t.Running {
		l := newLocator(t, true)
		locate, c.end = l.locate, l.close
	}
	if c.Client, err = t.client(locate); err != nil {
		return err
	}
	status, err := c.Client.Status(ctx)
	if err != nil {
		return err
	}
	if !t.Running {
		c.watch()
	}
	c.Others.StateDir, c.Others.Cluster = t.StateDir, status.ClusterID
	return c.exportPath("NSD_STATE_DIR", t.StateDir)
}

// watch has the client's locator replace a server that has gone. Children cannot, and
// a busy launcher would find out only at its next heartbeat.
func (c *Conn) watch() {
	open, stop := context.WithCancel(context.Background())
	end := c.end
	c.end = func() error {
		stop()
		return end()
	}
	go func() {
		for retry.Sleep(open, watchGap); open.Err() == nil; retry.Sleep(open, watchGap) {
			ctx, cancel := context.WithTimeout(open, probeLimit)
			_, _ = c.Client.Status(ctx) // the locator hears of a failure
			cancel()
		}
	}()
}

func (c *Conn) openPrivate(ctx context.Context, t Target) error {
	alone := t.Alone || t.Standalone
	s, err := startServer(nil, t.Host, alone)
	if err != nil {
		return err
	}
	c.end = func() error {
		if !alone {
			s.outstay(lastCalls, true)
		}
		return s.close()
	}
	c.Others = Target{Settings: settings.Settings{Timeout: t.Timeout}, Contact: &s.contact}
	if c.Client, err = t.clientAt(s.at); err != nil {
		return err
	}
	if _, err := c.Client.Status(ctx); err != nil || !t.Standalone {
		return err
	}
	if c.Scratch, err = os.MkdirTemp("", "nsd-standalone-"); err != nil {
		return fmt.Errorf("--standalone has no folder for its server's token; set TMPDIR: %w", err)
	}
	tokenFile := filepath.Join(c.Scratch, "token")
	c.Env = []string{"NSD_ADDR=" + s.at.Addrs[0]}
	return cmp.Or(os.WriteFile(tokenFile, []byte(s.at.Token+"\n"), 0o600), c.exportPath("NSD_TOKEN_FILE", tokenFile))
}

// exportPath makes the path absolute, since a child may change its folder.
func (c *Conn) exportPath(name, path string) error {
	if path == "" {
		return nil
	}
	path, err := filepath.Abs(path)
	c.Env = append(c.Env, name+"="+path)
	return err
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/internal/lines"
)

// dataRoot holds the default data folders.
const dataRoot = "nsd-data"

// ballastBytes are allocated and never touched, so they take no memory but make the
// collector wait for that much more garbage. With a small state it would otherwise
// run many times a second. That garbage does take memory, so they are few.
const ballastBytes = 8 << 20

type serveCmd struct {
	Config        string     `env:"CONFIG" placeholder:"DIR" help:"A folder whose config.json has these settings, as nsd init makes. Flags and variables override it."`
	ID            string     `env:"ID" placeholder:"NAME" help:"This server's name in the cluster. Default: the host name."`
	DataDir       string     `env:"DATA_DIR" placeholder:"DIR" help:"Where its state is kept. Default: ./nsd-data/ID."`
	Quota         byteSize   `env:"QUOTA" placeholder:"SIZE" help:"Refuse new data once the state is this large. Default: 2GiB."`
	SnapshotBytes byteSize   `env:"SNAPSHOT_BYTES" placeholder:"SIZE" help:"Take a snapshot after this much log. Default: a quarter of the state, at least 8MiB."`
	LogLevel      slog.Level `env:"LOG_LEVEL" default:"info" help:"One of debug, info, warn, error."`

	HTTP          string   `group:"Network:" env:"HTTP" default:"127.0.0.1:7400" help:"Listen for clients here."`
	Raft          string   `group:"Network:" env:"RAFT" default:"127.0.0.1:7401" help:"Listen for other servers here."`
	AdvertiseHTTP string   `group:"Network:" env:"ADVERTISE_HTTP" placeholder:"HOST:PORT" help:"Where others reach --http, if that differs."`
	AdvertiseRaft string   `group:"Network:" env:"ADVERTISE_RAFT" placeholder:"HOST:PORT" help:"Where others reach --raft, if that differs."`
	Peers         peerList `group:"Network:" env:"PEERS" placeholder:"ID=HOST:PORT,..." help:"The raft addresses of all founders, this one too; the same on each."`
	Join          string   `group:"Network:" env:"JOIN" placeholder:"HOST:PORT" help:"Join the cluster of the server at this HTTP address."`

	TokenFile     string `group:"Access:" env:"TOKEN_FILE" placeholder:"FILE" help:"File with the tokens that allow everything, one on each line. The first goes to other servers."`
	ReadTokenFile string `group:"Access:" env:"READ_TOKEN_FILE" placeholder:"FILE" help:"File with tokens that read every namespace."`
	TLSCert       string `group:"Access:" env:"TLS_CERT" placeholder:"FILE" help:"This server's PEM certificate, for both ports."`
	TLSKey        string `group:"Access:" env:"TLS_KEY" placeholder:"FILE" help:"The certificate's private key."`
	TLSCA         string `group:"Access:" env:"TLS_CA" name:"tls-ca" placeholder:"FILE" help:"The authority that signed all servers' certificates."`
	Insecure      bool   `group:"Access:" env:"INSECURE" help:"Listen beyond loopback without a token and TLS. With no token, admit every user."`

	BackupDir   string         `group:"Backups:" env:"BACKUP_DIR" placeholder:"DIR" help:"Take verified backups into this folder."`
	BackupEvery *time.Duration `group:"Backups:" env:"BACKUP_EVERY" placeholder:"1h" help:"The time from one to the next."`
	BackupKeep  *int           `group:"Backups:" env:"BACKUP_KEEP" placeholder:"24" help:"How many of them to keep."`
}

func (serveCmd) Help() string {
	return `With neither --peers nor --join, it is a cluster of one, which no other may join. Founders may start in any order, and every
server restarts with the flags it had. SIGTERM hands the leadership over and stops; SIGHUP reloads the TLS and token files.

Examples:

	nsd serve
	nsd serve --config cluster/a --data-dir /var/lib/nsd --backup-dir /var/backups/nsd

	P=a=127.0.0.1:7401,b=127.0.0.1:7403,c=127.0.0.1:7405
	nsd serve --id a --peers $P
	nsd serve --id b --peers $P --http 127.0.0.1:7402 --raft 127.0.0.1:7403
	nsd serve --id c --peers $P --http 127.0.0.1:7404 --raft 127.0.0.1:7405

	nsd serve --id d --join 127.0.0.1:7400 --http 127.0.0.1:7406 --raft 127.0.0.1:7407`
}

// Validate refuses the zeros that a [nsd.Config] would take for its defaults.
func (c *serveCmd) Validate() error {
	if c.BackupEvery != nil && *c.BackupEvery <= 0 || c.BackupKeep != nil && *c.BackupKeep <= 0 {
		return errors.New("--backup-every and --backup-keep must be more than 0")
	}
	return nil
}

func (c *serveCmd) Run(ctx context.Context) error {
	return withServerLog(func(log io.Writer) error { return c.serve(ctx, log) })
}

func (c *serveCmd) serve(ctx context.Context, log io.Writer) error {
	config, err := c.config()
	if err != nil {
		return err
	}
	config.Logger = newLogger(log, c.LogLevel)
	// Catch signals first: one that came during a long start would be fatal.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)

	defer runtime.KeepAlive(make([]byte, ballastBytes))
	server, err := nsd.Start(config)
	if err != nil {
		return err
	}
	config.Logger.Info("listening", "node", config.ID, "http", server.HTTPAddr(), "raft", server.RaftAddr(),
		"data_dir", config.DataDir, "version", nsd.Version())
	for {
		select {
		case <-reload:
			c.reload(server, config.Logger)
		case <-server.Done():
			closeOrGiveUp(server)
			return server.Err()
		case <-ctx.Done():
			stop() // a second signal ends the process at once
			return server.Close()
		}
	}
}

// reload reads the TLS files and the token files again. A fault in one kind does not hold up the other.
func (c *serveCmd) reload(server *nsd.Server, log *slog.Logger) {
	if err := server.ReloadTLS(); err != nil {
		log.Error("keeping the old certificates", "err", err)
	}
	tokens, readTokens, err := c.readTokenFiles()
	if err == nil {
		err = server.SetTokens(tokens, readTokens)
	}
	if err != nil {
		log.Error("keeping the old tokens", "err", err)
	} else if len(tokens) > 0 {
		log.Info("reloaded the token files", "tokens", len(tokens), "read_tokens", len(readTokens))
	}
}

// closeOrGiveUp lets a server that stopped by itself send its last replies, such
// as the one to its own removal. On a hung disk Close may never return.
func closeOrGiveUp(server *nsd.Server) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = server.Close() // why it stopped matters more
	}()
	select {
	case <-closed:
	case <-time.After(2 * time.Second):
	}
}

func (c *serveCmd) config() (config nsd.Config, err error) {
	config = nsd.Config{
		ID:            c.ID,
		HTTP:          c.HTTP,
		Raft:          c.Raft,
		AdvertiseHTTP: c.AdvertiseHTTP,
		AdvertiseRaft: c.AdvertiseRaft,
		Peers:         c.Peers,
		Join:          c.Join,
		TLSCert:       c.TLSCert,
		TLSKey:        c.TLSKey,
		TLSCA:         c.TLSCA,
		Insecure:      c.Insecure,
		QuotaBytes:    int64(c.Quota),
		SnapshotBytes: int64(c.SnapshotBytes),
		BackupDir:     c.BackupDir,
		BackupEvery:   valueOf(c.BackupEvery),
		BackupKeep:    valueOf(c.BackupKeep),
	}
	if config.ID == "" {
		if config.ID, err = os.Hostname(); err != nil {
			return config, fmt.Errorf("give --id, since the host name is unknown: %w", err)
		}
	}
	config.DataDir = cmp.Or(c.DataDir, filepath.Join(dataRoot, config.ID))
	tokens, readTokens, err := c.readTokenFiles()
	if err != nil {
		return config, err
	}
	config.Token, config.OtherTokens = firstAndOthers(tokens)
	config.ReadToken, config.OtherReadTokens = firstAndOthers(readTokens)
	if err := config.Validate(); err != nil {
		return config, usageError{err}
	}
	return config, nil
}

// readTokenFiles returns the lines of a server's two token files.
func (c *serveCmd) readTokenFiles() (tokens, readTokens []string, err error) {
	if tokens, err = lines.ReadServerTokens(c.TokenFile); err != nil {
		return nil, nil, fmt.Errorf("--token-file: %w", err)
	}
	if readTokens, err = lines.ReadServerTokens(c.ReadTokenFile); err != nil {
		return nil, nil, fmt.Errorf("--read-token-file: %w", err)
	}
	return tokens, readTokens, nil
}

func firstAndOthers(tokens []string) (first string, others []string) {
	if len(tokens) == 0 {
		return "", nil
	}
	return tokens[0], tokens[1:]
}

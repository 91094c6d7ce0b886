package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/internal/launch/run"
)

// runStandalone runs a launcher and its server in this process.
func (c *runCmd) runStandalone(ctx context.Context, spec run.Spec) error {
	// Until the launcher handles them, these signals would leave the folder behind.
	starting, started := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer started()
	dir, err := os.MkdirTemp("", "nsd-standalone-")
	if err != nil {
		return fmt.Errorf("--standalone has no folder for its server; set TMPDIR: %w", err)
	}
	defer os.RemoveAll(dir)

	// The token keeps the machine's other users out.
	token, tokenFile := rand.Text(), filepath.Join(dir, "token")
	if err := os.WriteFile(tokenFile, []byte(token+"\n"), 0o600); err != nil {
		return err
	}
	server, err := nsd.Start(nsd.Config{
		ID: "standalone", DataDir: filepath.Join(dir, "data"), HTTP: "127.0.0.1:0", Raft: "127.0.0.1:0", Token: token,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err != nil {
		return err
	}
	defer server.Close()
	if err := server.Ready(starting); err != nil {
		return fmt.Errorf("the private server has not started: %w", err)
	}

	// What the user has set for a cluster would keep children from this server.
	os.Unsetenv("NSD_NAMESPACE")
	os.Unsetenv("NSD_TLS_CA")
	private := connection{Addr: []string{server.HTTPAddr()}, TokenFile: tokenFile, Timeout: c.Timeout}
	cl, env, err := private.connect(starting)
	if err != nil {
		return err
	}
	defer cl.Close()
	return printed(run.Run(ctx, spec, run.Local{Client: cl, Env: env, Files: ownFiles, Scratch: dir}))
}

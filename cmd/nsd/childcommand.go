package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/launch/hold"
	"github.com/nsd/nsd/internal/launch/private"
	"github.com/nsd/nsd/internal/launch/proc"
	"github.com/nsd/nsd/internal/launch/run"
)

// childCommand is embedded by the commands that start children.
type childCommand struct {
	Command []string `arg:"" passthrough:"partial" help:"The program and its arguments, after --."`
	connection
}

func (c *childCommand) args() ([]string, error) {
	args := c.Command
	if args[0] == "--" {
		args = args[1:]
	}
	if len(args) == 0 {
		return nil, usageError{errors.New("give a command after --")}
	}
	return args, nil
}

// connect returns a client of a cluster that has answered, and the environment for children.
func (c *connection) connect(ctx context.Context) (*client.Client, []string, error) {
	t, err := c.target()
	if err != nil {
		return nil, nil, err
	}
	if c.conn, err = t.Open(ctx); err != nil {
		return nil, nil, err
	}
	return c.conn.Client, c.conn.Env, nil
}

// printed marks the outcome of a launcher, which prints its own errors.
func printed(err error) error {
	if err == nil {
		return nil
	}
	return printedError{err}
}

var ownFiles = proc.Files{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}

// executeWill runs in the guardian of a killed launcher.
func executeWill(will []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute) // the cluster may be gone for good
	defer cancel()
	if !hold.ExecuteWill(ctx, private.Reconnect, will) {
		run.ExecuteWill(ctx, private.Reconnect, will)
	}
}

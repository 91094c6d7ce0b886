package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/nsd/nsd"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/cluster/backup"
)

type backupCmd struct {
	connection
	staleFlag
	File string `arg:"" help:"Where to save it, or - for standard output."`
}

func (backupCmd) Help() string {
	return `The file appears only once it is whole, verified and on disk, so a failure leaves an older one as it was.

Example:

	nsd backup /var/backups/nsd-$(date +%F).bak`
}

const backupLine = "%s: %d bytes, at index %d, verified"

func (c *backupCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	if c.File == "-" {
		return c.print(ctx, cl, out)
	}
	// Catch these so that the partial file is removed.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	report, err := backup.Write(c.File, func(w io.Writer) error { return cl.Backup(ctx, w, c.options()...) })
	if err != nil {
		return err
	}
	if report.Unnoted != nil {
		notef("The backup is good, but restore no older one from its folder: %v.", report.Unnoted)
	}
	out.text(report, fmt.Sprintf(backupLine+"\n", c.File, report.Bytes, report.Index))
	return nil
}

// print writes nothing until the backup is whole and verified, since a pipe may hide the exit code.
func (c *backupCmd) print(ctx context.Context, cl *client.Client, out *printer) error {
	if out.terminal || out.json {
		return usageError{errors.New("a backup is not text; send it to a file or a pipe, without --json")}
	}
	var saved bytes.Buffer
	if err := cl.Backup(ctx, &saved, c.options()...); err != nil {
		return err
	}
	index, err := nsd.VerifyBackup(bytes.NewReader(saved.Bytes()))
	if err != nil {
		return err
	}
	keepPrivate(os.Stdout)
	size, err := saved.WriteTo(os.Stdout)
	if err == nil {
		notef(backupLine, "standard output", size, index)
	}
	return err
}

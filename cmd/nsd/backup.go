package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/fsm"
	"github.com/nsd/nsd/internal/cluster/restore"
	"github.com/nsd/nsd/internal/state"
)

type backupCmd struct {
	connection
	staleFlag
	File string `arg:"" help:"Where to save it."`
}

func (backupCmd) Help() string {
	return `The file appears only once it is whole, verified and on disk, so a failure leaves an older one as it was.

Example:

	nsd backup /var/backups/nsd-$(date +%F).bak`
}

type backupReport struct {
	File  string `json:"file"`
	Index uint64 `json:"index"`
	Bytes int64  `json:"bytes"`
}

func (c *backupCmd) Run(ctx context.Context, cl *client.Client, out *printer) error {
	// Catch these so that the partial file is removed.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	report := backupReport{File: c.File}
	var saved *fsm.Machine
	err := replaceFile(c.File, func(f *os.File) (err error) {
		if err = cl.Backup(ctx, f, c.options()...); err != nil {
			return err
		}
		if report.Bytes, err = f.Seek(0, io.SeekCurrent); err != nil {
			return err
		}
		saved, err = restore.Load(io.NewSectionReader(f, 0, report.Bytes))
		return err
	})
	if err != nil {
		return fmt.Errorf("back up to %s: %w", c.File, err)
	}
	if err := restore.NoteBeside(c.File, state.Of(saved).View()); err != nil {
		notef("The backup is good, but restore no older one from its folder: %v.", err)
	}
	report.Index = saved.Index()
	out.text(report, fmt.Sprintf("%s: %d bytes, at index %d, verified\n", c.File, report.Bytes, report.Index))
	return nil
}

// replaceFile gives path what write puts in a new private file, durably, or
// leaves it as it was.
func replaceFile(path string, write func(*os.File) error) error {
	// A rename would put a file in the place of a device or a link.
	if info, err := os.Lstat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; give a file's name", path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	f, err := os.CreateTemp(dir.Name(), "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if err := write(f); err != nil {
		return err
	}
	if err := cmp.Or(f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return dir.Sync()
}

package storage

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/nsd/nsd/internal/lines"
)

func (s *Store) has(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil
}

// readSmall reads a file of a few lines, which damage may have made any size.
func readSmall(path string) ([]byte, error) { return lines.ReadFile(path, 1) }

// WriteFile makes a private file that is either whole and durable, or not there.
func WriteFile(path string, write func(io.Writer) error) error {
	temp := path + ".tmp"
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	if err := cmp.Or(write(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return syncPath(filepath.Dir(path))
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(f.Sync(), f.Close())
}

// UntilDone returns a writer that fails once ctx has ended, so that a long write does not hold up a shutdown.
func UntilDone(ctx context.Context, w io.Writer) io.Writer { return untilDone{ctx, w} }

type untilDone struct {
	ctx context.Context
	w   io.Writer
}

func (u untilDone) Write(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.w.Write(p)
}

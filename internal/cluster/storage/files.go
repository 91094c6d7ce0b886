package storage

import (
	"cmp"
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

// Package backup writes verified backups, once or on a schedule.
package backup

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/nsd/nsd/internal/cluster/restore"
	"github.com/nsd/nsd/internal/state"
)

// A Report describes a good backup.
type Report struct {
	File  string `json:"file"`
	Index uint64 `json:"index"`
	Bytes int64  `json:"bytes"`
	// Unnoted says why the record of restores beside it could not be brought up to date.
	Unnoted error `json:"-"`
}

// Write gives path what save writes, once that has been read back whole and is on
// disk. After a failure, path is as it was.
func Write(path string, save func(io.Writer) error) (Report, error) {
	report := Report{File: path}
	var saved *state.State
	err := replaceFile(path, func(f *os.File) (err error) {
		if err = save(f); err != nil {
			return err
		}
		if report.Bytes, err = f.Seek(0, io.SeekCurrent); err != nil {
			return err
		}
		machine, err := restore.Load(io.NewSectionReader(f, 0, report.Bytes))
		if err == nil {
			saved = state.Of(machine).View()
		}
		return err
	})
	if err != nil {
		return report, fmt.Errorf("back up to %s: %w", path, err)
	}
	report.Index, report.Unnoted = saved.Index, restore.NoteBeside(path, saved)
	return report, nil
}

// replaceFile gives path what write puts in a new private file, durably, or
// leaves it as it was.
func replaceFile(path string, write func(*os.File) error) error {
	// A rename would put a file in the place of a device or a link.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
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

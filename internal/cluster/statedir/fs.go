package statedir

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// An FS is all that is asked of the file system, with names relative to the folder.
// As on NFS, a read may give an old answer, a call may fail because it was sent
// twice, and any call may stall.
type FS interface {
	ReadFile(name string) ([]byte, error)
	ReadDir(name string) ([]string, error)
	OpenFile(name string, flag int) (File, error)
	Mkdir(name string) error
	Link(from, to string) error
	Rename(from, to string) error
	// Remove removes a file or an empty directory.
	Remove(name string) error
	Space() (free, total int64, err error)
}

// A File is open for writing, or is a directory that is open to be synced.
type File interface {
	io.WriteCloser
	Sync() error
}

const maxSmallBytes = 1 << 20

// dirFS is a directory of the operating system's.
type dirFS string

func (d dirFS) path(name string) string { return filepath.Join(string(d), name) }

func (d dirFS) Mkdir(name string) error      { return os.Mkdir(d.path(name), 0o700) }
func (d dirFS) Link(from, to string) error   { return os.Link(d.path(from), d.path(to)) }
func (d dirFS) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }
func (d dirFS) Remove(name string) error     { return os.Remove(d.path(name)) }

// ReadFile reads only the start of a small file that damage has made large. Its checksum then fails.
func (d dirFS) ReadFile(name string) ([]byte, error) {
	if strings.HasPrefix(name, segmentsDir+"/") && filepath.Base(name) != baseFile { // it holds entries or the state
		return os.ReadFile(d.path(name))
	}
	file, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSmallBytes))
}

func (d dirFS) OpenFile(name string, flag int) (File, error) {
	return os.OpenFile(d.path(name), flag, 0o600)
}

func (d dirFS) ReadDir(name string) ([]string, error) {
	dir, err := os.Open(d.path(name))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

func (d dirFS) Space() (free, total int64, err error) {
	var s unix.Statfs_t
	err = unix.Statfs(string(d), &s)
	return int64(s.Bavail * uint64(s.Bsize)), int64(s.Blocks * uint64(s.Bsize)), err
}

// create is how every file is opened. Names are random, so it needs no O_EXCL,
// which would fail if the call were sent twice.
const create = os.O_WRONLY | os.O_CREATE

// isGone reports whether a name is missing, or seems so from here.
func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE) }

func mkdir(fsys FS, name string) error {
	if err := fsys.Mkdir(name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func remove(fsys FS, name string) error {
	if err := fsys.Remove(name); !isGone(err) {
		return err
	}
	return nil
}

func writeFile(fsys FS, name string, flag int, data []byte) error {
	file, err := fsys.OpenFile(name, flag)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Close())
}

func syncDir(fsys FS, name string) error {
	dir, err := fsys.OpenFile(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	return cmp.Or(syncNames(dir), dir.Close())
}

// syncNames makes a directory's names durable. A file system that needs no such
// call may refuse it.
func syncNames(dir File) error {
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

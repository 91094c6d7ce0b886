package storage

import (
	"os"
	"syscall"
)

// Sync leaves out the file's times, which would take a second write.
func (f dataFile) Sync() error {
	return os.NewSyscallError("fdatasync", syscall.Fdatasync(int(f.Fd())))
}

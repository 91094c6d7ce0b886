//go:build !linux

package statedir

import "golang.org/x/sys/unix"

// isLocal reports whether the directory is known to be on this machine's own disk.
func (d dirFS) isLocal() bool {
	var s unix.Statfs_t
	return unix.Statfs(string(d), &s) == nil && s.Flags&unix.MNT_LOCAL != 0
}

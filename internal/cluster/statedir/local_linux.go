package statedir

import "golang.org/x/sys/unix"

const zfsMagic = 0x2fc12fc1

// isLocal reports whether the directory is known to be on this machine's own disk.
func (d dirFS) isLocal() bool {
	var s unix.Statfs_t
	if unix.Statfs(string(d), &s) != nil {
		return false
	}
	switch uint32(s.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return true
	}
	return false
}

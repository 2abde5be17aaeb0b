package vault

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// syncFileSystem flushes all of the file system that dir is on. Network and
// FUSE file systems may not pass that on, so they are left to fsync.
func syncFileSystem(dir *os.File) error {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(dir.Fd()), &stat); err != nil {
		return errors.ErrUnsupported
	}
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return unix.Syncfs(int(dir.Fd()))
	default:
		return errors.ErrUnsupported
	}
}

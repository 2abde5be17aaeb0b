package app

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// lockData keeps a second process of a role out of a data folder. The system
// drops the lock when a process dies, so none is ever left to clean up.
func lockData(dir string, role Role) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder: %w", err)
	}
	// Within one process Pebble tells locks apart by their path.
	path, err := filepath.Abs(filepath.Join(dir, string(role)+".lock"))
	if err != nil {
		return nil, err
	}
	lock, err := vfs.Default.Lock(path)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot write to the data folder: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("the data folder %s is in use by another %s; stop that one, or give this one its own --data (%w)", dir, role, err)
	}
	return lock, nil
}

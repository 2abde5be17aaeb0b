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

// Unfinished is the file that marks a data folder which a restore is still filling.
const Unfinished = "restore.unfinished"

// ErrInUse means that another process has a data folder.
var ErrInUse = errors.New("in use")

// lockData keeps a second process of a role out of a data folder.
func lockData(dir string, role Role) (io.Closer, error) {
	lock, err := Lock(dir, string(role))
	if errors.Is(err, ErrInUse) {
		return nil, fmt.Errorf("%w; stop that one, or give this one its own --data", err)
	} else if err != nil {
		return nil, err
	}
	if err := Finished(dir); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// Finished fails for a data folder that a restore left half filled.
func Finished(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, Unfinished)); err == nil {
		return fmt.Errorf(`a restore to %s did not finish; run "memvigil restore" again`, dir)
	}
	return nil
}

// Lock takes a data folder for one kind of work. The system drops the lock
// when a process dies, so none is ever left to clean up.
func Lock(dir, work string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder: %w", err)
	}
	// Within one process Pebble tells locks apart by their path.
	path, err := filepath.Abs(filepath.Join(dir, work+".lock"))
	if err != nil {
		return nil, err
	}
	lock, err := vfs.Default.Lock(path)
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot write to the data folder: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("the data folder %s is %w by another %s (%w)", dir, ErrInUse, work, err)
	}
	return lock, nil
}

// LockAll keeps every role out of a data folder, until unlock is called.
func LockAll(dir string) (unlock func(), _ error) {
	var locks []io.Closer
	unlock = func() {
		for _, lock := range locks {
			_ = lock.Close()
		}
	}
	for _, role := range All() {
		lock, err := Lock(dir, string(role))
		if err != nil {
			unlock()
			return nil, err
		}
		locks = append(locks, lock)
	}
	return unlock, nil
}

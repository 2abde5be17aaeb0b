package vault

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// lockWait is how long a writer waits for the other processes.
const lockWait = 30 * time.Second

var errBusy = errors.New("is held by another process")

// lock takes a file's lock, which ends with the file's closing or the process.
func (v *Vault) lock(name string, wait time.Duration) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(v.dir, name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(time.Millisecond) {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) || errors.Is(err, syscall.EINTR) {
			if err = errBusy; time.Now().Before(deadline) {
				continue
			}
		}
		_ = file.Close()
		return nil, fmt.Errorf("the lock %s: %w", file.Name(), err)
	}
}

// locked runs work as the only writer, in a folder that is a vault.
func (v *Vault) locked(work func(*ring) error) error {
	if err := v.prepare(); err != nil {
		return err
	}
	// Whoever waits holds the queue's lock, so a busy process cannot cut in again.
	queue, err := v.lock("queue.lock", lockWait)
	if err != nil {
		return err
	}
	turn, err := v.lock("write.lock", lockWait)
	_ = queue.Close()
	if err != nil {
		return err
	}
	defer turn.Close()
	g, err := v.unlock()
	if errors.Is(err, errEmpty) {
		slog.Info("starting an empty vault", "dir", v.dir)
		secret := newKey()
		g.Secret = secret[:]
		err = errors.Join(g.saveHeader(g.listed[len(g.listed)-1]), syncPath(filepath.Dir(filepath.Clean(v.dir))))
		if err == nil {
			err = v.recognise(g.Secret)
		}
	}
	if err != nil {
		return err
	}
	return work(g)
}

// prepare makes the folder of a new vault, and keeps another user, such as
// root, from leaving files that the vault's own processes could not read.
func (v *Vault) prepare() error {
	switch info, err := os.Stat(filepath.Join(v.dir, headerFile)); {
	case err == nil:
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 && stat.Uid != 0 && !squashed(v.dir, stat.Uid) {
			return fmt.Errorf("the vault in %s belongs to user %d: run this as that user", v.dir, stat.Uid)
		}
		return nil
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if _, err := v.readHeader(); !errors.Is(err, errEmpty) {
		return err
	}
	return os.MkdirAll(v.dir, 0o700)
}

// squashed reports whether our files get that owner anyway, as root's do on NFS.
func squashed(dir string, owner uint32) bool {
	probe, err := os.CreateTemp(dir, ".draft-*")
	if err != nil {
		return false
	}
	defer os.Remove(probe.Name())
	defer probe.Close()
	var stat syscall.Stat_t
	return syscall.Fstat(int(probe.Fd()), &stat) == nil && stat.Uid == owner
}

func ownAs(path string, like fs.FileInfo) error {
	stat, ok := like.Sys().(*syscall.Stat_t)
	if !ok {
		return nil
	}
	return os.Chown(path, int(stat.Uid), int(stat.Gid))
}

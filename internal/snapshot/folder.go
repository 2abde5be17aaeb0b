package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/memvigil/memvigil/internal/atomicfile"
)

// Folder is a Bucket on a file system, which detectors may share. It follows no link out of itself.
type Folder string

// Put implements Bucket. A draft that a crash leaves is collected like any unused file.
func (f Folder) Put(ctx context.Context, name string, content io.Reader, _ int64) error {
	if err := os.MkdirAll(string(f), 0o750); err != nil {
		return err
	}
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := f.makeDir(root, filepath.Dir(name)); err != nil {
		return err
	}
	draft := name + draftSuffix
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, reader{ctx: ctx, from: content})
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft)
		return err
	}
	atomicfile.SyncFolder(filepath.Join(string(f), filepath.Dir(name)))
	return nil
}

const draftSuffix = ".tmp"

func (f Folder) makeDir(root *os.Root, dir string) error {
	if _, err := root.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err := root.MkdirAll(dir, 0o750)
	for dir != "." {
		dir = filepath.Dir(dir)
		atomicfile.SyncFolder(filepath.Join(string(f), dir))
	}
	return err
}

// Get implements Bucket.
func (f Folder) Get(_ context.Context, name string) (io.ReadCloser, error) {
	return os.OpenInRoot(string(f), name)
}

// List implements Bucket. It leaves out all but regular files.
func (f Folder) List(ctx context.Context, folder string) (objects []Object, err error) {
	err = fs.WalkDir(os.DirFS(string(f)), folder, func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && entry.Type().IsRegular() {
			info, err = entry.Info()
		}
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("in %s: %w", f, err)
		case len(objects) >= maxObjects:
			return errTooMany
		case err == nil && info != nil:
			objects = append(objects, Object{name, info.Size(), info.ModTime()})
		}
		return ctx.Err()
	})
	return objects, err
}

// Delete implements Bucket.
func (f Folder) Delete(_ context.Context, name string) error {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = root.Remove(filepath.Dir(name)) // It goes only if it is empty.
	return nil
}

package vault

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
)

const (
	// Past maxSyncs files, one flush of the file system is quicker than one of each.
	maxSyncs = 32
	// syncers flush at once, so that they share the journal's commits.
	syncers = 32
)

// publish writes one small file whole or not at all. place gives it its name.
func publish(path string, data []byte, place func(draft, path string) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := place(draft.Name(), path); err != nil {
		return err
	}
	return syncPath(filepath.Dir(path))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// drafts are files on their way in. All are on disk before any takes its
// name, so a power cut leaves each key's old file or its new one.
type drafts struct {
	// dir is open from before the first write, so that a flush reports its errors.
	dir          *os.File
	root         string
	paths, names []string
}

// openDrafts drops what a crash left, which an erasure would otherwise miss.
func openDrafts(root string) (*drafts, error) {
	path := filepath.Join(root, draftsDir)
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	left, err := os.ReadDir(path)
	for _, entry := range left {
		err = errors.Join(err, os.Remove(filepath.Join(path, entry.Name())))
	}
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(path)
	return &drafts{dir: dir, root: filepath.Clean(root)}, err
}

func (d *drafts) add(name string, data []byte) error {
	path := filepath.Join(d.dir.Name(), strconv.Itoa(len(d.paths)))
	d.paths, d.names = append(d.paths, path), append(d.names, name)
	return os.WriteFile(path, data, 0o600)
}

func (d *drafts) commit() error {
	if err := d.sync(d.paths); err != nil {
		return err
	}
	changed := map[string]bool{}
	for i, name := range d.names {
		path := filepath.Join(d.root, name)
		folder := filepath.Dir(path)
		changed[folder] = true
		err := os.Rename(d.paths[i], path)
		if errors.Is(err, fs.ErrNotExist) {
			changed[filepath.Dir(folder)], changed[filepath.Join(d.root, storesDir)], changed[d.root] = true, true, true
			if err = os.MkdirAll(folder, 0o700); err == nil {
				err = os.Rename(d.paths[i], path)
			}
		}
		if err != nil {
			return err
		}
	}
	return d.sync(slices.Collect(maps.Keys(changed)))
}

func (d *drafts) sync(paths []string) error {
	if len(paths) > maxSyncs {
		if err := syncFileSystem(d.dir); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	var group errgroup.Group
	group.SetLimit(syncers)
	for _, path := range paths {
		group.Go(func() error { return syncPath(path) })
	}
	return group.Wait()
}

package backup

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/memvigil/memvigil/internal/atomicfile"
)

const (
	logDir      = "log"
	detectorDir = "detector"
	// Declared is where ingest notes what the configuration last said.
	Declared = "declared.json"
)

// belongs reports whether a backup may hold a path. The rest of a data folder is recomputed, or is a secret.
// A name cannot be "..", nor hold a separator of any system.
var belongs = regexp.MustCompile(`^(declared\.json|(log|detector/[0-9]+)/[A-Za-z0-9][A-Za-z0-9._-]*)$`).MatchString

// StateDir is where a detector keeps a partition's state.
func StateDir(data string, partition int) string {
	return filepath.Join(data, detectorDir, strconv.Itoa(partition))
}

// Carry copies a file, if it is there, from one data folder to another that lacks it.
func Carry(name, from, to string) error {
	if _, err := os.Stat(filepath.Join(to, name)); err == nil {
		return nil
	}
	text, err := os.ReadFile(filepath.Join(from, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(to, name), text, 0o600)
}

// Clone copies a closed Pebble database, so that opening it leaves the original
// untouched. Tables never change, so on one file system they take no room.
func Clone(from, to string) error { return clone(context.Background(), from, to) }

func clone(ctx context.Context, from, to string) error {
	entries, err := os.ReadDir(from)
	if err == nil {
		err = os.MkdirAll(to, 0o700)
	}
	for _, entry := range entries {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			break
		}
		original, clone := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		table := filepath.Ext(original) == ".sst" || filepath.Ext(original) == ".blob"
		if entry.Type().IsRegular() && entry.Name() != "LOCK" && (!table || os.Link(original, clone) != nil) {
			err = copyFile(original, clone)
		}
	}
	return err
}

func copyFile(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return writeFile(to, file)
}

func writeFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	defer atomicfile.SyncFolder(filepath.Dir(path))
	return errors.Join(err, file.Sync(), file.Close())
}

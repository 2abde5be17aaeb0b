package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"

	"github.com/memvigil/memvigil/state"
)

// fileID tells that a table is one that has been hashed. Pebble never changes them.
type fileID struct {
	name           string
	size, modified int64
}

// describe lists the files of a checkpoint.
func (s *Saver) describe(ctx context.Context, dir string) (files []File, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	hashes := map[fileID]string{}
	for _, entry := range entries {
		if entry.Name() == "LOCK" {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		id, path := fileID{info.Name(), info.Size(), info.ModTime().UnixNano()}, filepath.Join(dir, info.Name())
		if hashes[id] = s.hashes[id]; hashes[id] == "" {
			if hashes[id], err = hashFile(ctx, path); err != nil {
				return nil, err
			}
		}
		files = append(files, File{id.name, id.size, hashes[id]})
	}
	s.hashes = hashes
	return files, nil
}

func hashFile(ctx context.Context, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, reader{ctx: ctx, from: file})
	return hex.EncodeToString(sum.Sum(nil)), err
}

// send checks a file first, so that damage on this disk does not get into a snapshot.
func (s *Saver) send(ctx context.Context, store *state.Store, path, name string, size int64) error {
	if err := store.CheckFile(ctx, path); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.put(ctx, name, file, size)
}

package mcp

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// maxFileBytes limits the memory file, which the server too reads whole for every call.
const maxFileBytes = 32 << 20

// readMemory takes a missing file for an empty one, as the server does.
func readMemory(path string) ([]byte, error) {
	// Opening a named pipe would wait for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("the memory file %s is not a regular file", path)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the memory file: %w", err)
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(raw) > maxFileBytes {
		return nil, fmt.Errorf("the memory file %s is over the limit of %d MiB", path, maxFileBytes>>20)
	}
	return raw, err
}

// untouched compares two results of os.Stat, each nil if there was no file.
func untouched(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

package demo

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/memvigil/memvigil/client"
)

// files is a small versioned store: one JSON file for each key.
type files struct{ name, dir string }

type file struct {
	Version int64  `json:"version"`
	Text    string `json:"text"`
}

func (s *stage) files(name string) files {
	f := files{name, filepath.Join(s.dir, name)}
	s.must(os.Mkdir(f.dir, 0o700))
	return f
}

func (f files) load(key string) (content file, err error) {
	text, err := os.ReadFile(filepath.Join(f.dir, key))
	if errors.Is(err, fs.ErrNotExist) {
		return content, client.ErrNotFound
	}
	if err != nil {
		return content, err
	}
	err = json.Unmarshal(text, &content)
	return content, err
}

func (f files) save(key string, content file) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(f.dir, key), text, 0o600)
}

func (s *stage) text(f files, key string) string {
	content, err := f.load(key)
	s.must(err)
	return content.Text
}

func (f files) backend() client.Backend[string] {
	return client.Backend[string]{
		Get: func(_ context.Context, key string) (string, *int64, error) {
			content, err := f.load(key)
			return content.Text, &content.Version, err
		},
		Put: func(_ context.Context, key, text string) (*int64, error) {
			old, err := f.load(key)
			if err != nil && !errors.Is(err, client.ErrNotFound) {
				return nil, err
			}
			return new(old.Version + 1), f.save(key, file{old.Version + 1, text})
		},
		Delete: func(_ context.Context, key string) error { return os.Remove(filepath.Join(f.dir, key)) },
	}
}

package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/memvigil/memvigil/internal/atomicfile"
	"github.com/memvigil/memvigil/schemas"
)

const (
	stateName = "state.json"
	// pathName holds the path of the memory file that the folder is for.
	pathName = "memory-file"
	// markerSuffix names a file beside the memory file, which holds the path of its state folder.
	markerSuffix = ".memvigil"
)

// state is what the proxies of one file share, under one lock. It has no memory text.
type state struct {
	// Seen is what the feed has reported.
	Seen     map[string]schemas.Hash `json:"seen"`
	Position int64                   `json:"position"`
	Enrolled bool                    `json:"enrolled"`
	// ValuesDue asks the next proxy that sends values for a scan.
	ValuesDue bool `json:"values_due"`
	// Blind says that a gap is open, because the file could not be read.
	Blind bool `json:"blind"`
	// Held is the keys that stay withheld while the pipeline is down, and since when.
	Held map[string]time.Time `json:"held"`
	// Unverified counts the items that were served while it was down.
	Unverified int64 `json:"unverified"`

	saved []byte
}

// load reads the state again, if another proxy has changed it.
func (s *state) load(dir string) error {
	path := filepath.Join(dir, stateName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = []byte("{}"), nil
	}
	if err != nil || s.saved != nil && bytes.Equal(text, s.saved) {
		return err
	}
	*s = state{Seen: map[string]schemas.Hash{}, Held: map[string]time.Time{}}
	if json.Unmarshal(text, s) != nil || s.Seen == nil || s.Held == nil {
		return fmt.Errorf("%s is damaged; remove it, and the file will be scanned again", path)
	}
	s.saved = text
	return nil
}

func (s *state) save(dir string) error {
	text := encode(s)
	if bytes.Equal(text, s.saved) {
		return nil
	}
	s.saved = nil
	if err := atomicfile.Write(filepath.Join(dir, stateName), text, 0o600); err != nil {
		return fmt.Errorf("cannot save the proxy's state: %w", err)
	}
	s.saved = text
	return nil
}

// nextPosition follows the clock, so that a state that is restored from a
// backup does not have its changes ignored as repeats.
func (s *state) nextPosition() []int64 {
	s.Position = max(s.Position+1, time.Now().UnixMicro())
	return []int64{s.Position}
}

func (s *state) hold(key string) {
	if !s.holds(key) {
		s.Held[key] = time.Now().UTC()
	}
}

func (s *state) holds(key string) bool {
	_, held := s.Held[key]
	return held
}

// pair ties a state folder and a memory file to each other. Two files in one
// store, or one file in two, would each look like tampering to the other.
func pair(dir, file string) error {
	path, marker := filepath.Join(dir, pathName), file+markerSuffix
	if other, err := os.ReadFile(path); err == nil && string(other) != file {
		return fmt.Errorf("this store already watches %s; give another file its own --store or, if the file has moved, remove %s", other, path)
	}
	if other, err := os.ReadFile(marker); err == nil && string(other) != dir {
		if theirs, _ := os.ReadFile(filepath.Join(string(other), pathName)); string(theirs) == file {
			return fmt.Errorf("%s is already watched from %s; give every proxy the same --store and --state or, if that one is retired, remove %s", file, other, marker)
		}
	}
	_ = atomicfile.Write(marker, []byte(dir), 0o600) // The server reports a folder that cannot be written.
	return atomicfile.Write(path, []byte(file), 0o600)
}

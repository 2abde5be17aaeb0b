package mcp

import (
	"fmt"
	"os"
	"path/filepath"
)

// Status is what a state folder says.
type Status struct {
	File       string `json:"file"`
	Keys       int    `json:"keys"`
	Held       int    `json:"held"`
	SpoolBytes int64  `json:"spool_bytes"`
	Unverified int64  `json:"unverified"`
	// Fault says why the server cannot load the file.
	Fault string `json:"fault,omitempty"`
}

// Key says which memory a key is.
type Key struct {
	Key string `json:"key"`
	// Names is an entity's name, or a relation's from, type and to.
	Names  []string `json:"names"`
	InFile bool     `json:"in_file"`
}

// Inspect reads a state folder and its memory file, and changes nothing. It
// returns the keys of the file, or else those of the entities that are named.
func Inspect(dir string, names []string) (status Status, keys []Key, err error) {
	file, err := os.ReadFile(filepath.Join(dir, pathName))
	if err != nil {
		return status, nil, fmt.Errorf("no proxy has run with this --store and --state: %w", err)
	}
	m := &memory{Options: Options{File: string(file)}, graph: &graph{}}
	if m.secret, err = readSecret(dir); err != nil {
		return status, nil, err
	}
	if err := m.state.load(dir); err != nil {
		return status, nil, err
	}
	if err := m.look(); err != nil {
		return status, nil, err
	}
	status = Status{File: m.File, Keys: len(m.graph.items), Held: len(m.state.Held), Unverified: m.state.Unverified, Fault: m.graph.fault}
	status.SpoolBytes, err = spool(filepath.Join(dir, spoolName)).size()
	return status, m.name(names), err
}

func (m *memory) name(names []string) (keys []Key) {
	for _, name := range names {
		key := m.secret.key(named(name))
		keys = append(keys, Key{key, []string{name}, m.graph.items[key] != nil})
	}
	if len(names) > 0 {
		return keys
	}
	for _, key := range m.graph.keys() {
		k, i := Key{key, []string{}, true}, m.graph.items[key][0]
		for _, part := range []any{i.Name, i.From, i.RelationType, i.To} {
			if part != nil {
				k.Names = append(k.Names, fmt.Sprint(part))
			}
		}
		keys = append(keys, k)
	}
	return keys
}

package config

import (
	"strings"
	"testing"
	"time"
)

func TestPresets(t *testing.T) {
	cfg := mustLoad(t, `
stores:
  graph: {postgres: {dsn: x, preset: langgraph}}
  mem: {postgres: {dsn: x, preset: mem0, table: notes}}
  quoted: {postgres: {dsn: x, preset: langgraph, table: 'app."store"'}}
  given:
    grace: 0s
    postgres: {dsn: x, preset: langgraph, key: id, content: [a, b], expires_at: until, vectors: {table: v, column: e}}
  off: {postgres: {dsn: x, preset: langgraph, expires_at: "", vectors: {}}}
`, Source{})
	pg := func(name string) Postgres { return *cfg.Stores[name].Postgres }
	same(t, pg("graph"), Postgres{
		DSN: "x", Preset: "langgraph", Table: "public.store", Key: []string{"prefix", "key"}, Content: []string{"value"},
		ExpiresAt: "expires_at", Vectors: &Vectors{"public.store_vectors", "embedding", "field_name"},
	})
	same(t, pg("mem"), Postgres{
		DSN: "x", Preset: "mem0", Table: "notes", Key: []string{"id"}, Content: []string{"payload"}, Vectors: &Vectors{Column: "vector"},
	})
	same(t, pg("given"), Postgres{
		DSN: "x", Preset: "langgraph", Table: "public.store", Key: []string{"id"}, Content: []string{"a", "b"},
		ExpiresAt: "until", Vectors: &Vectors{Table: "v", Column: "e"},
	})
	same(t, pg("quoted").Vectors.Table, `app."store_vectors"`)
	same(t, pg("off").ExpiresAt == "" && pg("off").Vectors == nil, true)
	same(t, []time.Duration{*cfg.Stores["mem"].Settings.Grace, *cfg.Stores["given"].Settings.Grace}, []time.Duration{5 * time.Second, 0})
	for name, want := range map[string]bool{"graph": true, "quoted": true, "mem": false, "given": false, "off": false} {
		same(t, []bool{pg(name).ExpiryOptional(), pg(name).VectorsOptional()}, []bool{want, want})
	}
}

func TestBadPresetsAndVectors(t *testing.T) {
	for text, want := range map[string]string{
		"preset: zep":                                                  "preset must be one of langgraph, mem0",
		"preset: mem0, vectors: {table: v}":                            "vectors.column is missing",
		"preset: mem0, vectors: {column: v, name: n}":                  "needs vectors.table",
		"preset: mem0, content: [payload, vector]":                     "must not also be in",
		"preset: mem0, vectors: {table: mem0, column: v}":              "must not be the watched table",
		"preset: mem0, vectors: {table: v, column: id}":                "column must not be a key",
		"preset: langgraph, vectors: {table: v, column: e, name: key}": "name must not be a key",
	} {
		_, err := loadText(t, "stores: {mem: {postgres: {dsn: x, "+text+"}}}", Source{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

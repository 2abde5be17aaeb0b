package config

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Names of presets.
const (
	PresetLangGraph = "langgraph"
	PresetMem0      = "mem0"
)

// PresetGrace is the default grace of a store with a preset.
const PresetGrace = 5 * time.Second

// Preset is a memory library's table, as the library makes it.
type Preset struct {
	// Table is the library's default.
	Table        string
	Key, Content []string
	// ExpiresAt is empty if rows never expire. An older table may lack the column.
	ExpiresAt string

	vectors Vectors
	// suffix makes the name of the table of vectors, if there is one, from the table's.
	suffix string
}

var presets = map[string]Preset{
	PresetLangGraph: {
		Table: "public.store", Key: []string{"prefix", "key"}, Content: []string{"value"}, ExpiresAt: "expires_at",
		vectors: Vectors{Column: "embedding", Name: "field_name"}, suffix: "_vectors",
	},
	PresetMem0: {
		Table: "public.mem0", Key: []string{"id"}, Content: []string{"payload"},
		vectors: Vectors{Column: "vector"},
	},
}

// PresetNames lists the presets.
func PresetNames() []string { return slices.Sorted(maps.Keys(presets)) }

// LookupPreset returns a copy of a preset.
func LookupPreset(name string) (Preset, bool) {
	p, ok := presets[name]
	p.Key, p.Content = slices.Clone(p.Key), slices.Clone(p.Content)
	return p, ok
}

// Vectors says where the library keeps the vectors of a table.
func (p Preset) Vectors(table string) Vectors {
	v := p.vectors
	if name, quoted := strings.CutSuffix(table, `"`); p.suffix != "" && quoted {
		v.Table = name + p.suffix + `"`
	} else if p.suffix != "" {
		v.Table = name + p.suffix
	}
	return v
}

// WithPreset fills in what p leaves out from its preset. Load has done so.
func (p Postgres) WithPreset() Postgres {
	preset, ok := LookupPreset(p.Preset)
	if !ok {
		return p
	}
	if p.Table == "" {
		p.Table = preset.Table
	}
	if p.Key == nil {
		p.Key = preset.Key
	}
	if p.Content == nil {
		p.Content = preset.Content
	}
	if p.ExpiresAt == "" {
		p.ExpiresAt = preset.ExpiresAt
	}
	if p.Vectors == nil {
		p.Vectors = new(preset.Vectors(p.Table))
	}
	return p
}

// ExpiryOptional reports whether ExpiresAt is the preset's, which an older table lacks.
func (p Postgres) ExpiryOptional() bool {
	return p.ExpiresAt != "" && p.ExpiresAt == presets[p.Preset].ExpiresAt
}

// VectorsOptional reports whether the table of vectors is the preset's, which
// the library makes only when it is first given an index.
func (p Postgres) VectorsOptional() bool {
	return p.Vectors != nil && p.Vectors.Table != "" && *p.Vectors == presets[p.Preset].Vectors(p.Table)
}

// fillPresets lets `expires_at: ""` and `vectors: {}` turn those parts of a preset off.
func (l *loader) fillPresets() {
	for name, s := range l.cfg.Stores {
		p := s.Postgres
		if p == nil {
			continue
		}
		given := p.ExpiresAt
		*p = p.WithPreset()
		if l.origins["stores."+name+".postgres.expires_at"] != "" {
			p.ExpiresAt = given
		}
		if p.Vectors != nil && *p.Vectors == (Vectors{}) {
			p.Vectors = nil
		}
		if _, ok := presets[p.Preset]; ok && s.Settings.Grace == nil {
			s.Settings.Grace = new(PresetGrace)
			l.cfg.Stores[name] = s
		}
	}
}

func (l *loader) validateVectors(path string, p *Postgres) {
	v := p.Vectors
	if v == nil {
		return
	}
	path += ".vectors"
	bare := func(name string) string { return strings.TrimPrefix(name, "public.") }
	l.require(path+".column", v.Column)
	switch used := slices.Concat(p.Key, p.Content, []string{p.Version, p.ExpiresAt}); {
	case v.Column == "":
	case v.Table == "" && v.Name != "":
		l.fail(path+".name", "needs vectors.table: a column of the row holds only one vector")
	case v.Table == "" && slices.Contains(used, v.Column):
		l.fail(path+".column", "must not also be in key, content, version or expires_at")
	case v.Table == "":
	case bare(v.Table) == bare(p.Table), bare(v.Table) == bare(p.SideTable):
		l.fail(path+".table", "must not be the watched table or the side table; leave it out for a column of the row")
	case slices.Contains(p.Key, v.Column):
		l.fail(path+".column", "must not be a key column")
	case v.Name == v.Column || slices.Contains(p.Key, v.Name):
		l.fail(path+".name", "must not be a key column or the vector's column")
	}
}

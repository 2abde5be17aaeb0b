package pgstore

import (
	"context"
	"maps"
	"slices"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/pgstore/rest"
	"github.com/memvigil/memvigil/schemas"
)

// Vectors are a row's, by the hashes that the feed reports. Each is the RestOf its row, or of its one column.
type Vectors = map[schemas.Part][]byte

// ReadApart is Read for a vault, which keeps vectors apart from the Rest.
func (s *Store) ReadApart(ctx context.Context, keys []string) (items []connector.Item, vectors []Vectors, err error) {
	sh, targets, err := s.read(ctx, keys)
	for _, t := range targets {
		vectors = append(vectors, sh.takeVectors(t))
		items = append(items, sh.item(t))
	}
	return items, vectors, err
}

func (sh *shape) takeVectors(t *target) Vectors {
	vectors := Vectors{}
	keep := func(of, kept values) { vectors[sh.Part(of)], _ = rest.Rest{Columns: kept}.Encode() }
	if column := sh.vectorColumn(); column != "" && t.row != nil {
		keep(t.row.values, values{column: t.row.values[column]})
		delete(t.row.values, column)
	}
	t.dependents = slices.DeleteFunc(t.dependents, func(r *row) bool {
		if sh.isVector(r) {
			keep(r.values, r.values)
		}
		return sh.isVector(r)
	})
	return vectors
}

// vectorColumn is empty unless the row has its vector in itself.
func (sh *shape) vectorColumn() string {
	if sh.VectorsOID() != sh.main.oid {
		return ""
	}
	return sh.cfg.Vectors.Column
}

// vectorTable is nil unless the vectors have a table of their own.
func (sh *shape) vectorTable() *relation {
	if r := sh.relation(sh.VectorsOID()); r != nil && r.dependent {
		return r
	}
	return nil
}

func (sh *shape) isVector(r *row) bool { return r.table.oid == sh.VectorsOID() }

// planVectors makes what was given say what the vectors are to be, or notes that it cannot.
func (sh *shape) planVectors(t *target) {
	p := &t.plan
	switch column, table := sh.vectorColumn(), sh.vectorTable(); {
	case column != "":
		if p.given.Apart {
			p.given.placeColumn(column)
		}
		_, known := p.given.values[column]
		p.staleVectors = !known
	case table != nil:
		if p.given.Apart {
			p.staleVectors = !p.given.Known && p.given.VectorsKnown && len(sh.dependents()) > 1 && t.held() == nil
			p.given.placeRows(table)
		}
		p.staleVectors = p.staleVectors || !p.given.Known || p.given.tableAt(table) < 0
	default:
		p.staleVectors = len(p.given.Vectors) > 0
	}
}

func (k *kept) placeColumn(column string) {
	if k.values == nil {
		k.values = values{}
	}
	if delete(k.values, column); k.VectorsKnown {
		k.values[column] = nil
		for _, vector := range k.Vectors {
			k.values[column] = vector[column]
		}
	}
}

func (k *kept) tableAt(table *relation) int {
	return slices.IndexFunc(k.Tables, func(t rest.Table) bool { return t.Schema == table.schema && t.Name == table.name })
}

// placeRows has Rows speak for the table of vectors only if those are known.
func (k *kept) placeRows(table *relation) {
	if at := k.tableAt(table); at >= 0 {
		k.Tables[at] = rest.Table{}
		k.Rows = slices.DeleteFunc(k.Rows, func(r rest.Row) bool { return r.Table == at })
	}
	if !k.VectorsKnown {
		return
	}
	k.Known, k.Tables = true, append(k.Tables, rest.Table{Schema: table.schema, Name: table.name})
	// Each has an entry in Tables, since they may be from before and after a migration.
	var rows []rest.Row
	for _, vector := range k.Vectors {
		row, columns := rest.Row{Table: len(k.Tables)}, slices.Sorted(maps.Keys(vector))
		for _, name := range columns {
			row.Cells = append(row.Cells, vector[name])
		}
		rows, k.Tables = append(rows, row), append(k.Tables, rest.Table{Schema: table.schema, Name: table.name, Columns: columns})
	}
	k.Rows = append(rows, k.Rows...)
}

// markVectors lets a write replace vectors of any age: they belong to the content.
func (sh *shape) markVectors(rows []*row) {
	for _, r := range rows {
		if sh.isVector(r) && r.blocked == nil {
			r.mark = planted
		}
	}
}

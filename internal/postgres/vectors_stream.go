package postgres

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/memvigil/memvigil/schemas"
)

// vector is the last state of one vector in a transaction.
type vector struct {
	schemas.Part
	Ordinal int64
	// Row is for a vault: the vector's whole row, or the one column.
	Row []byte
	// lost is the key of a large vector that moved, and so was not sent again.
	lost cells
}

// describeVectors follows the shape of the table that has the vectors.
func (d *decoder) describeVectors(relation *pglogrepl.RelationMessage) {
	v := d.table.vectors
	if v == nil || relation.RelationID != v.oid {
		return
	}
	d.vectorPlaces, d.vectorRelation = nil, relation
	for i, want := range v.columns {
		place := slices.IndexFunc(relation.Columns, func(c *pglogrepl.RelationMessageColumn) bool {
			return c.Name == want.name && c.DataType == want.typeOID && (c.Flags&1 != 0 || i >= v.keys)
		})
		if place < 0 {
			d.vectorPlaces = nil
			return
		}
		d.vectorPlaces = append(d.vectorPlaces, place)
	}
}

// vectorsCount is counts for the table that has the vectors.
func (d *decoder) vectorsCount() (bool, error) {
	if news, err := d.isNews(); !news {
		return false, err
	}
	if d.vectorPlaces == nil {
		d.tx.gap = gapTableChanged
	}
	return d.vectorPlaces != nil, nil
}

// truncateVectors leaves it to a scan to say which rows have lost theirs.
func (d *decoder) truncateVectors(relations []uint32) error {
	if v := d.table.vectorTable(); v == nil || !slices.Contains(relations, v.oid) {
		return nil
	}
	news, err := d.isNews()
	if news {
		d.tx.gap = gapVectorsTruncated
	}
	return err
}

// changeVector takes what an insert, an update or a delete does to a vector.
func (d *decoder) changeVector(relation uint32, before, after *pglogrepl.TupleData) error {
	v := d.table.vectors
	if v == nil || relation != v.oid {
		return nil
	}
	if counts, err := d.vectorsCount(); !counts {
		return err
	}
	was, now := readAt(v, d.vectorPlaces, before, nil), readAt(v, d.vectorPlaces, after, before)
	moved := was != nil && (now == nil || rawHash(was.cells[:v.keys]) != rawHash(now.cells[:v.keys]))
	if moved && v.oid != d.table.oid {
		d.tx.setVector(was.cells, &vector{Part: schemas.Part{Name: d.table.part(was.cells).Name}})
	}
	switch {
	case now == nil:
	case slices.Contains(now.missing[:v.keys], true):
		d.tx.gap = gapValueLost
	case !moved && !now.written[v.keys]:
		// A large vector that is left out has not changed.
	case now.missing[v.keys]:
		standIn := schemas.Part{Name: d.table.part(now.cells).Name, Hash: rawHash(was.cells)}
		d.tx.setVector(now.cells, &vector{Part: standIn, lost: now.cells[:v.keys]})
	default:
		d.tx.setVector(now.cells, &vector{Part: d.table.part(now.cells), Row: d.vectorRow(after, before)})
	}
	return d.spillIfLarge()
}

// vectorRow is nil without a vault, or if the stream left some of the row out.
func (d *decoder) vectorRow(after, before *pglogrepl.TupleData) []byte {
	if d.keeper == nil {
		return nil
	}
	v, columns := d.table.vectors, tupleOf(d.vectorRelation, after, before)
	if name := v.columns[v.keys].name; v.oid == d.table.oid {
		columns = tuple{name: columns[name]}
	} else if len(columns) < len(after.Columns) {
		return nil
	}
	return d.keeper.RestOf(columns)
}

func (v *vector) size() int { return rowOverhead + len(v.Row) + v.lost.size() }

func (tx *transaction) setVector(row cells, v *vector) {
	key, _ := tx.table.key(row)
	if tx.vectors == nil {
		tx.vectors = map[string]map[string]*vector{}
	}
	if tx.vectors[key] == nil {
		tx.vectors[key] = map[string]*vector{}
	}
	if earlier := tx.vectors[key][v.Name]; earlier != nil {
		tx.bytes -= len(key) + earlier.size()
	}
	tx.ordinal++
	v.Ordinal, tx.vectors[key][v.Name] = tx.ordinal, v
	tx.bytes += len(key) + v.size()
}

// completeVectors reads the vectors that moved. One that has gone since keeps its stand-in.
func (r *reader) completeVectors(ctx context.Context, tx *transaction) error {
	var lost []*vector
	for _, named := range tx.vectors {
		lost = append(lost, slices.DeleteFunc(slices.Collect(maps.Values(named)), func(v *vector) bool { return v.lost == nil })...)
	}
	if len(lost) == 0 {
		return nil
	}
	if err := r.awaitVisible(ctx, tx.xid); err != nil {
		return err
	}
	sql, types := (&reader{table: r.table.vectors}).query(), Table{r.table.vectors}.KeyTypes()
	for some := range slices.Chunk(lost, readBackRows) {
		var batch pgconn.Batch
		for _, v := range some {
			batch.ExecParams(sql, v.lost, types, nil, nil)
		}
		results := r.conn.PgConn().ExecBatch(ctx, &batch)
		for i := 0; results.NextResult(); i++ {
			for _, found := range results.ResultReader().Read().Rows {
				some[i].Hash = r.table.part(found[3:]).Hash
			}
		}
		if err := results.Close(); err != nil {
			return err
		}
	}
	return nil
}

// withVectors gives a key's change its parts. A nil e is a row whose content was left alone.
func (tx *transaction) withVectors(key string, e *schemas.Event, extra Extra, vectors []*vector) (*schemas.Event, Extra) {
	if !tx.table.hasParts || e == nil && len(vectors) == 0 {
		return e, extra
	}
	if e == nil {
		e = &schemas.Event{Type: schemas.TypeChange, Op: schemas.OpParts, Key: key, At: tx.commit.At}
	}
	if e.Op == schemas.OpDelete {
		vectors = nil // They go with their row.
	}
	parts := make([]schemas.Part, len(vectors))
	for i, v := range vectors {
		if parts[i] = v.Part; v.Row != nil && len(vectors) <= schemas.MaxParts {
			if extra.Vectors == nil {
				extra.Vectors = map[string][]byte{}
			}
			extra.Vectors[v.Name] = v.Row
		}
	}
	e.Parts = fold(parts)
	return e, extra
}

// partsOnly is what is still certain of a change whose content is not, or nil.
func partsOnly(e *schemas.Event) *schemas.Event {
	if e.Parts == nil || len(*e.Parts) == 0 {
		return nil
	}
	return &schemas.Event{Type: e.Type, Op: schemas.OpParts, Key: e.Key, At: e.At, Position: e.Position, Parts: e.Parts}
}

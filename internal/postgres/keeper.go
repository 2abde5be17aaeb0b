package postgres

import (
	"context"
	"fmt"
	"maps"

	"github.com/jackc/pglogrepl"

	"github.com/memvigil/memvigil/schemas"
)

// Limits on the bytes of values that wait for a vault: in all parcels, in one,
// and in one batch of a scan. Past them the changes wait in the WAL.
const (
	maxCargo    = 64 << 20
	parcelCargo = 1 << 20
	scanCargo   = 8 << 20
)

// Keeper takes a feed's values before the sink takes its events.
type Keeper interface {
	// Keep returns once what the events bring is durable. It may be repeated.
	Keep(ctx context.Context, events []*schemas.Event, extras map[*schemas.Event]Extra) error
	// RestOf packs a row's text forms, where nil is NULL.
	RestOf(columns map[string]*string) []byte
}

// Extra is what a change showed beside its value.
type Extra struct {
	Rest []byte
	// Reborn means that this is a new row, whatever the key held before.
	Reborn bool
	// Vectors are the RestOf each part's row, or of its one column, by name.
	Vectors map[string][]byte
}

func (x Extra) size() int {
	n := len(x.Rest)
	for _, row := range x.Vectors {
		n += len(row)
	}
	return n
}

type extras = map[*schemas.Event]Extra

// KeepWith sends values to k. Call it before Run.
func (f *Feed) KeepWith(k Keeper) { f.keeper = k }

func (f *Feed) append(ctx context.Context, events []*schemas.Event, extras extras) error {
	term := f.journal.term
	if err := term.Held(ctx); err != nil {
		return err
	}
	if f.keeper != nil {
		if err := f.keeper.Keep(ctx, events, extras); err != nil {
			return err
		}
	}
	if err := term.Append(ctx, f.sink, events...); err != nil {
		return fmt.Errorf("cannot append to the log: %w", err)
	}
	return nil
}

// cargo is what a parcel carries for a vault.
type cargo struct {
	extras extras
	weight int64
}

func (c *cargo) add(e *schemas.Event, extra Extra) {
	if e.Value != nil || extra.Vectors != nil {
		c.load(cargo{extras{e: extra}, int64(len(e.Value) + extra.size())})
	}
}

func (c *cargo) load(more cargo) {
	if c.weight += more.weight; c.extras == nil {
		c.extras = more.extras
	} else {
		maps.Copy(c.extras, more.extras)
	}
}

// tuple is a row's text forms by column name. It lacks the large values that
// the stream left out.
type tuple map[string]*string

func tupleOf(relation *pglogrepl.RelationMessage, row, old *pglogrepl.TupleData) tuple {
	t := make(tuple, len(row.Columns))
	for i, c := range row.Columns {
		if c.DataType == pglogrepl.TupleDataTypeToast && old != nil && old.Columns[i].DataType == pglogrepl.TupleDataTypeText {
			c = old.Columns[i]
		}
		switch name := relation.Columns[i].Name; c.DataType {
		case pglogrepl.TupleDataTypeText:
			t[name] = new(string(c.Data))
		case pglogrepl.TupleDataTypeNull:
			t[name] = nil
		}
	}
	return t
}

func (t tuple) size() (n int) {
	for _, text := range t {
		if n += rowOverhead / 8; text != nil {
			n += len(*text)
		}
	}
	return n
}

func (t tuple) fill(earlier tuple) {
	for name, text := range earlier {
		if _, ok := t[name]; !ok {
			t[name] = text
		}
	}
}

func (tx *transaction) extra(e *schemas.Event, row *pending) Extra {
	if e.Value == nil {
		return Extra{}
	}
	for i, c := range tx.table.columns {
		if _, ok := row.columns[c.name]; !ok && row.cells[i] != nil {
			row.columns[c.name] = new(string(row.cells[i]))
		}
	}
	if v := tx.table.vectors; v != nil && v.oid == tx.table.oid {
		delete(row.columns, v.columns[v.keys].name) // It goes as a part.
	}
	return Extra{Rest: tx.keeper.RestOf(row.columns), Reborn: row.reborn}
}

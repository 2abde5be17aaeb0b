package postgres

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// rowOverhead is about what a row costs in memory beyond its text.
const rowOverhead = 512

// transaction holds each key's last state in one transaction.
type transaction struct {
	commit commit
	xid    uint32
	table  *table
	keeper Keeper
	// ours is set once it has changed the table.
	ours bool
	gap  gapError
	// ordinal counts the table's changes. It is the same on redelivery.
	ordinal int64
	// truncated is the ordinal of the last truncate, or 0.
	truncated int64
	rows      map[string]*pending
	// vectors are by key and name.
	vectors map[string]map[string]*vector
	bytes   int
	// spill holds the rows that did not fit, and is nil while all do.
	spill *spill
}

// pending is a row's state so far in a transaction. With no cells, it is deleted.
type pending struct {
	ordinal int64
	cells   cells
	// missing marks the large values that the stream has left out.
	missing []bool
	// written marks the values that the transaction may have changed.
	written []bool
	// edited is false for a touch, which certainly kept the key and the content.
	edited bool
	// event is set for a row that was read back, and doubt if that may be wrong.
	event *schemas.Event
	doubt *doubt
	// columns are all of the tuple's, and are kept only for a vault.
	columns tuple
	// reborn is set if the transaction inserted the row, or deleted it first.
	reborn bool
}

func (p *pending) size() int { return p.cells.size() + p.columns.size() }

func (p *pending) whole() bool { return !slices.Contains(p.missing, true) }

// fill takes the missing values from the row's previous state.
func (p *pending) fill(known cells) {
	for i, missing := range p.missing {
		if missing && known[i] != nil {
			p.cells[i], p.missing[i] = known[i], false
		}
	}
}

// follow makes p the sum of an earlier change in the transaction and itself.
func (p *pending) follow(earlier *pending) {
	p.edited = p.edited || earlier.edited
	if earlier.cells == nil {
		return
	}
	p.fill(earlier.cells)
	p.columns.fill(earlier.columns)
	for i, written := range earlier.written {
		p.written[i] = p.written[i] || written
	}
}

func (tx *transaction) set(key string, row *pending) {
	if earlier := tx.rows[key]; earlier != nil {
		tx.bytes -= len(key) + earlier.size()
		row.reborn = row.reborn || earlier.reborn || earlier.cells == nil
	}
	tx.ordinal++
	row.ordinal = tx.ordinal
	tx.rows[key] = row
	tx.bytes += len(key) + row.size()
}

func (tx *transaction) truncate() {
	tx.discard()
	tx.ordinal++
	tx.truncated = tx.ordinal
}

func (tx *transaction) discard() {
	if tx.spill != nil {
		tx.spill.close()
	}
	tx.rows, tx.vectors, tx.bytes, tx.spill = map[string]*pending{}, nil, 0, nil
}

// sweeping reports whether rows may have changed that are not in tx.rows.
func (tx *transaction) sweeping() bool {
	return tx.truncated > 0 || tx.spill != nil || tx.gap == gapTableChanged
}

// reported says whether a row is worth an event. A touch is only for the
// sake of its version or expiry.
func (tx *transaction) reported(row *pending) bool {
	return row.edited || tx.table.version >= 0 || tx.table.expiry >= 0
}

// event returns a row's change, or nil if there is none or it is not known.
func (tx *transaction) event(key string, row *pending) *schemas.Event {
	var e *schemas.Event
	switch {
	case row.cells == nil:
		e = &schemas.Event{Key: key, Op: schemas.OpDelete}
	case row.event != nil:
		e = row.event
	case row.whole() && tx.reported(row):
		e = tx.table.event(row.cells)
	default:
		return nil
	}
	e.Type, e.Op, e.At = schemas.TypeChange, cmp.Or(e.Op, schemas.OpPut), tx.commit.At
	return e
}

// each visits the transaction's events, which it gives positions. A row that
// is in doubt comes with that doubt.
func (tx *transaction) each(epoch int64, visit func(*schemas.Event, *doubt, Extra) error) error {
	place := func(e *schemas.Event, ordinal int64) *schemas.Event {
		e.Position = []int64{epoch, int64(tx.commit.LSN), ordinal} //nolint:gosec // 2^63 bytes of WAL are out of reach
		return e
	}
	if tx.truncated > 0 {
		id := fmt.Sprintf("truncate-%d-%d", epoch, tx.commit.LSN)
		if err := visit(place(&schemas.Event{Type: schemas.TypeTruncate, ID: id, At: tx.commit.At}, tx.truncated), nil, Extra{}); err != nil {
			return err
		}
	}
	show := func(c *keyChange) error {
		if e, extra := tx.withVectors(c.key, c.event, c.extra, c.vectors); e != nil {
			return visit(place(e, c.ordinal), c.doubt, extra)
		}
		return nil
	}
	if tx.spill != nil {
		return tx.spill.each(show)
	}
	for _, listed := range tx.changes() {
		c := *listed
		if row := tx.rows[c.key]; row != nil {
			if c.event = tx.event(c.key, row); c.event != nil {
				c.extra = tx.extra(c.event, row)
			}
		}
		if err := show(&c); err != nil {
			return err
		}
	}
	return nil
}

// spillTo moves the rows to disk. Cells do not go there, so an edit that
// still lacks a value cannot be hashed, and is left to a scan.
func (tx *transaction) spillTo(dir string) (err error) {
	if tx.spill == nil {
		if tx.spill, err = openSpill(dir, tx.keeper != nil); err != nil {
			return err
		}
	}
	for key, row := range tx.rows {
		if e := tx.event(key, row); e != nil {
			err = tx.spill.put(e, row.ordinal, tx.extra(e, row))
		} else if row.edited {
			tx.gap, err = gapValueLost, tx.spill.remove(key)
		}
		if err != nil {
			return err
		}
	}
	tx.rows, tx.bytes = map[string]*pending{}, 0
	return tx.spillVectors()
}

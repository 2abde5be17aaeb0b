package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/memvigil/memvigil/schemas"
)

// decoder turns pgoutput messages into transactions, and queues them.
type decoder struct {
	table    *table
	recent   *recent
	history  history
	reader   reader
	queue    *queue
	limits   limits
	spillDir string
	keeper   Keeper

	// places says where each watched column is in a tuple. It is nil while
	// the stream describes a table that the configuration does not fit.
	places []int
	// relation names all of a tuple's columns.
	relation *pglogrepl.RelationMessage
	// These are the same for the table that has the vectors.
	vectorPlaces   []int
	vectorRelation *pglogrepl.RelationMessage
	// tx is nil between transactions.
	tx *transaction
}

func (d *decoder) close() {
	if d.tx != nil {
		d.tx.discard()
		d.tx = nil
	}
}

func (d *decoder) decode(ctx context.Context, data []byte) error {
	switch data[0] {
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err != nil || d.tx != nil {
			return err
		}
		return d.advance(ctx, keepalive.ServerWALEnd)
	case pglogrepl.XLogDataByteID:
		record, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return err
		}
		message, err := pglogrepl.Parse(record.WALData)
		if err != nil {
			return err
		}
		return d.apply(ctx, message)
	default:
		return fmt.Errorf("unknown message type %q", data[0])
	}
}

func (d *decoder) advance(ctx context.Context, position lsn) error {
	if passed, err := d.history.passed(position); !passed {
		return err
	}
	return d.queue.advance(ctx, position)
}

func (d *decoder) apply(ctx context.Context, message pglogrepl.Message) error {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		d.tx = &transaction{
			commit: commit{m.FinalLSN, schemas.TimeOf(m.CommitTime)}, xid: m.Xid,
			table: d.table, keeper: d.keeper, rows: map[string]*pending{},
		}
	case *pglogrepl.RelationMessage:
		return d.describe(ctx, m)
	case *pglogrepl.InsertMessage:
		return d.change(m.RelationID, nil, m.Tuple, true)
	case *pglogrepl.UpdateMessage:
		return d.change(m.RelationID, m.OldTuple, m.NewTuple, false)
	case *pglogrepl.DeleteMessage:
		return d.change(m.RelationID, m.OldTuple, nil, false)
	case *pglogrepl.TruncateMessage:
		return d.truncate(m.RelationIDs)
	case *pglogrepl.CommitMessage:
		return d.commit(ctx, m.TransactionEndLSN)
	}
	return nil
}

// describe follows the table's shape as it was at this point of the stream.
func (d *decoder) describe(ctx context.Context, relation *pglogrepl.RelationMessage) error {
	d.describeVectors(relation)
	if relation.RelationID != d.table.oid {
		return nil
	}
	// Altering a column can change its values without a change in the stream.
	altered, err := d.table.altered(ctx, d.reader.conn)
	if err != nil {
		return err
	}
	if altered {
		d.recent.clear()
	}
	d.places, d.relation = nil, relation
	for i, want := range d.table.columns {
		place := slices.IndexFunc(relation.Columns, func(c *pglogrepl.RelationMessageColumn) bool {
			inIdentity := c.Flags&1 != 0
			return c.Name == want.name && c.DataType == want.typeOID && (inIdentity || i >= d.table.keys)
		})
		if place < 0 {
			d.places = nil
			return nil
		}
		d.places = append(d.places, place)
	}
	return nil
}

// isNews reports whether the sink has yet to have the transaction, which has changed a watched table.
func (d *decoder) isNews() (bool, error) {
	if d.tx == nil {
		return false, errors.New("a change came outside a transaction")
	}
	if delivered, err := d.history.delivered(d.tx.commit); delivered || err != nil {
		return false, err
	}
	d.tx.ours = true
	return true, nil
}

// counts reports whether a change of the table is news that can be read.
func (d *decoder) counts() (bool, error) {
	if news, err := d.isNews(); !news {
		return false, err
	}
	if d.places == nil {
		d.tx.gap = gapTableChanged
	}
	return d.places != nil, nil
}

func (d *decoder) truncate(relations []uint32) error {
	if !slices.Contains(relations, d.table.oid) {
		return d.truncateVectors(relations)
	}
	if counts, err := d.counts(); !counts {
		return err
	}
	d.recent.clear()
	d.tx.truncate()
	return nil
}

// change takes an insert, an update or a delete. The old tuple comes only
// with a delete, a new key or REPLICA IDENTITY FULL.
func (d *decoder) change(relation uint32, before, after *pglogrepl.TupleData, inserted bool) error {
	if err := d.changeVector(relation, before, after); err != nil || relation != d.table.oid {
		return err
	}
	if counts, err := d.counts(); !counts {
		return err
	}
	var oldKey string
	if before != nil {
		oldKey, _ = d.table.key(readAt(d.table, d.places, before, nil).cells)
	}
	if after == nil {
		d.remove(oldKey)
	} else if row := readAt(d.table, d.places, after, before); slices.Contains(row.missing[:d.table.keys], true) {
		d.tx.gap = gapValueLost // servers before 14.2 can leave out a large key
	} else {
		if d.keeper != nil {
			row.columns, row.reborn = tupleOf(d.relation, after, before), inserted
		}
		d.put(oldKey, row)
	}
	return d.spillIfLarge()
}

func (d *decoder) spillIfLarge() error {
	if len(d.tx.rows) > d.limits.transactionRows || d.tx.bytes > d.limits.transactionBytes {
		return d.tx.spillTo(d.spillDir)
	}
	return nil
}

// readAt picks the watched columns from a tuple. A large value that an update
// left alone is not sent again, unless in the old tuple.
func readAt(t *table, places []int, tuple, old *pglogrepl.TupleData) *pending {
	if tuple == nil {
		return nil
	}
	n := len(places)
	row := &pending{cells: make(cells, n), missing: make([]bool, n), written: make([]bool, n)}
	for i, place := range places {
		c := tuple.Columns[place]
		row.written[i] = c.DataType != pglogrepl.TupleDataTypeToast
		if !row.written[i] && old != nil && old.Columns[place].DataType == pglogrepl.TupleDataTypeText {
			c = old.Columns[place]
		}
		row.cells[i], row.missing[i] = c.Data, c.DataType == pglogrepl.TupleDataTypeToast
		row.edited = row.edited || row.written[i] && t.isContent(i)
	}
	return row
}

func (d *decoder) remove(key string) {
	d.recent.forget(key)
	d.tx.set(key, &pending{edited: true})
}

func (d *decoder) put(oldKey string, row *pending) {
	key, _ := d.table.key(row.cells)
	if oldKey == "" {
		oldKey = key
	}
	if earlier := d.tx.rows[oldKey]; earlier != nil {
		row.follow(earlier)
	} else if known := d.recent.get(oldKey); known != nil {
		row.fill(known)
	}
	if oldKey != key {
		d.remove(oldKey)
		row.edited = true
		for i := range row.written {
			row.written[i] = true
		}
	}
	d.tx.set(key, row)
	if row.whole() && !d.table.fullIdentity {
		d.recent.put(key, row.cells)
	} else {
		d.recent.forget(key)
	}
}

func (d *decoder) commit(ctx context.Context, end lsn) error {
	defer d.close()
	if tx := d.tx; tx != nil && tx.ours {
		if err := d.reader.awaitReplicated(ctx, tx.xid); err != nil {
			return err
		}
		if err := d.reader.complete(ctx, tx, d.recent); err != nil {
			return fmt.Errorf("read a row back: %w", err)
		}
		if err := d.queue.add(ctx, tx, end); err != nil {
			return err
		}
	}
	d.close()
	return d.advance(ctx, end)
}

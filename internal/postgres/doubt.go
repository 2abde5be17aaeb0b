package postgres

import "bytes"

// doubt is a row whose missing values were read after a later write to it.
// They are still right unless such a write replaced them.
type doubt struct {
	key string
	row *pending
	// snapshot and writer are of the read, and of the version that it found.
	snapshot snapshot
	writer   uint32
	// until is the position at which an unrefuted doubt is over.
	until   lsn
	refuted bool
}

// weigh takes a later transaction into account. It reports whether that one
// has put an edit beyond knowing.
func (d *doubt) weigh(tx *transaction) (lost bool) {
	later := tx.rows[d.key]
	sweeping := tx.sweeping()
	switch {
	case d.refuted || d.until < tx.commit.LSN || later == nil && !sweeping:
		return false
	case !d.snapshot.sees(tx.xid):
		if later != nil {
			// Writers of a row take turns, so the read saw none after this one.
			d.until = tx.commit.LSN
		}
		return false
	case sweeping || later.cells == nil:
		d.refuted = true
		return d.row.edited
	case d.replacedBy(later):
		d.refuted = true
		return d.row.edited && !d.survivesIn(later, tx.table)
	case tx.xid == d.writer:
		d.until = tx.commit.LSN
	}
	return false
}

func (d *doubt) replacedBy(later *pending) bool {
	for i, missing := range d.row.missing {
		if missing && later.written[i] {
			return true
		}
	}
	return false
}

// survivesIn reports whether all the content that the row's own transaction
// wrote is still there in later, whose event then stands for both.
func (d *doubt) survivesIn(later *pending, t *table) bool {
	for i, text := range d.row.cells {
		same := !later.missing[i] && bytes.Equal(text, later.cells[i]) && (text == nil) == (later.cells[i] == nil)
		if t.isContent(i) && !d.row.missing[i] && !same {
			return false
		}
	}
	return true
}

package debezium

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// snapshotLead is how long before its stated time a snapshot may have been taken:
// the connector stamps it only after it has made its slot and read the catalog.
const snapshotLead = time.Minute

type snapshotID struct{ txID, lsn int64 }

// snapshot is an initial or blocking one. Its rows are passed on as they come,
// and its end only if it is known to be whole.
type snapshot struct {
	id     snapshotID
	offset int64
	at     schemas.Time
	rows   int64
	// initial means that the connector streams only once it has finished it, from where it was taken.
	initial bool
	// marked and ended say that some row was marked as the first or the last, and the last.
	marked, ended bool
	// partial means that a row may be missing.
	partial bool
	// reported is the connector's count of its rows, or zero.
	reported int64
}

// report is the connector's notification that it has read the whole table.
type report struct {
	began, ended schemas.Time
	rows         int64
}

func (s *stream) takeRow(offset int64, e *envelope) (err error) {
	first := strings.HasPrefix(e.snapshot, "first")
	if c := s.scan; c == nil || c.id != (snapshotID{e.txID, e.lsn}) || first && c.at != e.committed {
		s.openScan(offset, e, first)
	}
	s.scan.rows++
	s.scan.ended = s.scan.ended || strings.HasPrefix(e.snapshot, "last")
	s.scan.marked = s.scan.marked || first || s.scan.ended
	// A scan's events get new ids on each reading, or the detector could drop its rows and keep its end.
	out := &schemas.Event{Type: schemas.TypeRow, At: e.committed, Scan: s.scanName}
	if out.Key, out.OverLimit, err = s.key(e, e.after); err != nil {
		return err
	}
	content, err := s.content(e, false)
	if err == nil {
		err = s.describe(out, e, content)
	}
	if err != nil {
		return err
	}
	if s.scan.initial {
		s.recent.put(out.Key, e.lsn, content)
	}
	// The reconciler may be scanning by now, and would have these rows taken for its own.
	if !s.scan.partial {
		s.out = append(s.out, out)
	}
	return nil
}

// openScan allows for a blocking snapshot, which has the position at which the stream paused. That
// may be inside a transaction, and its rows may be newer than the changes that follow them.
func (s *stream) openScan(offset int64, e *envelope, first bool) {
	s.closeScan(false)
	c := &snapshot{id: snapshotID{e.txID, e.lsn}, offset: offset, at: e.committed}
	again := c.id == s.scanned.id
	c.initial = e.previous == 0 && e.txID != s.reached.tx.txID && !again
	c.partial = again && c.at == s.scanned.at || s.broken && !first
	if c.initial {
		if s.commit(); e.lsn < s.reached.previous && e.committed > s.reached.committed {
			s.restored(offset)
		}
	}
	if s.scan = c; !c.partial {
		s.beginScan(c.at)
	}
}

// whole reports whether every row has come. streaming says that a change has followed them.
func (c *snapshot) whole(streaming bool) bool {
	switch {
	case c.partial:
		return false
	case c.reported > 0:
		return c.rows >= c.reported
	default:
		// A table's only row is marked as the first if other tables follow it.
		return c.ended || streaming && c.initial && (!c.marked || c.rows == 1)
	}
}

func (s *stream) closeScan(streaming bool) {
	c := s.scan
	if c == nil {
		return
	}
	if s.scan, s.scanned = nil, *c; c.whole(streaming) {
		s.endScan(c.at)
	}
}

func (s *stream) beginScan(at schemas.Time) {
	s.scanName = rand.Text()
	s.out = append(s.out, &schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseBegin, At: at.Add(-snapshotLead), Scan: s.scanName})
}

func (s *stream) endScan(at schemas.Time) {
	s.out, s.vouched = append(s.out, &schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseEnd, At: at, Scan: s.scanName}), true
}

// placeReports takes in the reports that were sent up to a time. An empty table has no other sign of its snapshot.
func (s *stream) placeReports(until schemas.Time) {
	s.reports = slices.DeleteFunc(s.reports, func(r report) bool {
		switch {
		case r.rows > 0 && s.scan != nil && r.began <= s.scan.at.Add(time.Millisecond) && s.scan.at <= r.ended.Add(time.Millisecond):
			s.scan.reported = r.rows
		case r.ended > until, r.rows > 0 && r.ended.Add(time.Millisecond) >= s.sent:
			return false
		case r.rows == 0:
			s.commit()
			s.closeScan(false)
			s.beginScan(r.began)
			s.endScan(r.began)
			s.emptied = true
		}
		return true
	})
}

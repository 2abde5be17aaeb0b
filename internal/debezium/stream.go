package debezium

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

// The causes of a gap.
const (
	gapNoSnapshot = "no_snapshot"
	gapRestored   = "database_restored"
	gapUnreadable = "record_unreadable"
	gapLost       = "records_lost"
	gapSetup      = "setup"
)

var errBareTombstone = setupError{errors.New("it is a tombstone with no delete before it; " +
	"with ExtractNewRecordState, set delete.tombstone.handling.mode to rewrite")}

// stream turns the records of a table's topic, in order, into events. It does no I/O.
type stream struct {
	*table
	// A transaction past either of these is passed on in parts.
	maxRows, maxBytes int
	recent            recent
	// out holds the events that are ready to be appended.
	out []*schemas.Event

	// pending is the transaction that may have more records, and scan such a snapshot.
	pending *transaction
	scan    *snapshot
	// scanName is that of the last scan that was begun.
	scanName string
	// scanned is the last snapshot that was closed.
	scanned snapshot
	// reports are the connector's word on snapshots that have yet to be placed.
	reports []report
	// emptied means that one of an empty table has been, since the offsets were stored.
	emptied bool

	// reached is how far the changes have come, to know them when they come again.
	reached progress
	// sent is when the connector sent the last record.
	sent schemas.Time
	// deleted is the Kafka key of the last record, if that was a delete.
	deleted []byte
	// broken means that the record before the next is missing or was unreadable.
	broken bool
	// vouched means that the detector has had a whole scan, or a gap for the lack of one.
	vouched bool
}

// progress is the newest change so far.
type progress struct {
	// previous and committed are the highest seen.
	previous  int64
	committed schemas.Time
	// tx is the last transaction, and lsn its last record's.
	tx  transactionID
	lsn int64
}

// take follows one record. After an error, call lose.
func (s *stream) take(r streams.Record, e *envelope) error {
	if e.op == opMessage {
		return nil
	}
	s.placeReports(e.sent)
	s.sent, s.deleted = e.sent, nil
	if e.op == opDelete {
		s.deleted = append([]byte{}, r.Key...)
	}
	defer func() { s.broken = false }()
	if e.op == opRead && !e.incremental() {
		return s.takeRow(r.Offset, e)
	}
	if !e.incremental() && s.repeated(r.Offset, e) {
		return nil
	}
	s.closeScan(true)
	s.vouch(r.Offset)
	return s.takeChange(r.Offset, e)
}

// tombstone is only for compaction, unless it is all that there is of a delete.
func (s *stream) tombstone(r streams.Record) error {
	if s.broken || s.deleted != nil && bytes.Equal(s.deleted, r.Key) {
		return nil
	}
	return errBareTombstone
}

// repeated reports whether a connector that restarted has sent e before. The
// detector drops such changes too, but only while no gap has reset its positions.
func (s *stream) repeated(offset int64, e *envelope) bool {
	p, id := &s.reached, transactionID{e.txID, e.committed}
	switch behind := e.position()[0] < p.previous; {
	case id == p.tx:
		if e.lsn < p.lsn {
			return true
		}
	case behind && e.committed <= p.committed:
		return true
	case behind && e.previous != 0:
		s.restored(offset)
	}
	*p = progress{max(p.previous, e.previous), max(p.committed, e.committed), id, e.lsn}
	return false
}

// restored handles a new commit at an old position, which the detector would take for a repeat.
func (s *stream) restored(offset int64) {
	s.commit()
	s.reached = progress{}
	s.recent.clear()
	s.out = append(s.out, s.gapEvent(offset, gapRestored, "the database's log went back"))
	s.vouched = true
}

// lose reports that the changes at offset are unknown.
func (s *stream) lose(offset int64, reason string, cause error) {
	if !errors.Is(cause, errLeftOut) {
		s.recent.clear()
	}
	if s.broken = true; s.scan != nil {
		s.scan.partial = true
	}
	s.gap(offset, reason, cause.Error())
}

// vouch makes the store blind if changes or heartbeats come with no scan before them.
func (s *stream) vouch(offset int64) {
	if !s.vouched {
		s.gap(offset, gapNoSnapshot, "the topic has shown no whole snapshot of the table: have the connector take one")
	}
}

func (s *stream) gap(offset int64, reason, detail string) {
	if n := len(s.out); n == 0 || s.out[n-1].Type != schemas.TypeGap {
		s.out = append(s.out, s.gapEvent(offset, reason, detail))
	}
	s.vouched = true
}

func (s *stream) gapEvent(offset int64, reason, detail string) *schemas.Event {
	e := &schemas.Event{Type: schemas.TypeGap, Reason: reason + ": " + detail}
	if s.sent != 0 {
		e.ID = idOf(offset, s.sent) + "/" + reason
	}
	return e
}

// idOf is the same on every reading of a record, and another in a topic that was made anew.
func idOf(offset int64, sent schemas.Time) string {
	return fmt.Sprintf("debezium/%d/%d", offset, int64(sent))
}

// resumeAt returns the offset from which all that is not in out can be read again.
func (s *stream) resumeAt(next int64) int64 {
	switch {
	case s.pending != nil:
		return s.pending.offset
	case s.scan != nil:
		return s.scan.offset
	default:
		return next
	}
}

package view

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// expiryInterval is how often the view drops what retention has dropped.
const expiryInterval = time.Hour

var (
	actionable    = projection{id: 1, topic: topology.Verdicts, read: readVerdict}
	informational = projection{id: 2, topic: topology.VerdictsInfo, read: readVerdict, expires: true}
)

func readVerdict(l *lane, r streams.Record) (schemas.Origin, func(*pebble.Batch) error, error) {
	verdict, err := schemas.DecodeAs[*schemas.Verdict](r.Value)
	if err != nil {
		return schemas.Origin{}, nil, err
	}
	return verdict.Origin, func(b *pebble.Batch) error {
		place, value := verdictKey(l, r.Offset), encodeEntry(verdict, r.Value)
		return errors.Join(b.Set(place, value, nil), noteBlind(b, verdict, value), noteFlaw(b, verdict), noteVerdict(b, verdict, place, r.Value))
	}, nil
}

func verdictKey(l *lane, offset int64) []byte {
	return binary.BigEndian.AppendUint64(l.key(spaceVerdict), uint64(offset))
}

func offsetOf(key []byte) int64 {
	return int64(binary.BigEndian.Uint64(key[len(key)-8:]))
}

// expire keeps the view from outgrowing its topics, until ctx ends.
func (v *View) expire(ctx context.Context) error {
	for {
		for _, l := range v.lanesOf(&informational) {
			start, _, err := v.bounds(ctx, l)
			if err != nil || start == 0 {
				continue // The next round makes up for an outage.
			}
			if err := v.db.write(func(b *pebble.Batch) error {
				return b.DeleteRange(verdictKey(l, 0), verdictKey(l, start), nil)
			}); err != nil {
				return err
			}
		}
		select {
		case <-time.After(expiryInterval):
		case <-ctx.Done():
			return nil
		}
	}
}

// Verdicts lists the verdicts after a cursor, or all of them, each once.
// Call AwaitVerdicts first.
func (v *View) Verdicts(filter Filter, cursor string) (Listing, error) {
	list := &verdictListing{view: v, filter: filter, lanes: v.lanesOf(&actionable, &informational)}
	v.mu.Lock()
	list.logTag = v.logTag
	v.mu.Unlock()
	var err error
	if list.next, err = decodeOffsets(cursor, list.logTag, len(list.lanes)); err != nil {
		return nil, err
	}
	return list, nil
}

type verdictListing struct {
	view   *View
	filter Filter
	lanes  []*lane
	logTag uint32
	// next is the cursor. The listing stops at ends, so that it ends under any load.
	next, ends []int64
}

func (s *verdictListing) Next() ([]Row, bool, error) {
	if err := s.view.Ready(); err != nil {
		return nil, false, err
	}
	if s.ends == nil {
		s.ends = s.view.positions(s.lanes)
	}
	var p page
	var more bool
	err := s.view.db.use(func(db *pebble.DB) error {
		m, err := newMerge(db, s.lanes, s.next, s.ends)
		if err == nil {
			err = s.fill(&p, m)
		}
		more = m.Len() > 0
		return errors.Join(err, m.close())
	})
	if err == nil && !more {
		s.ends = nil
	}
	return p.rows, more, err
}

func (s *verdictListing) fill(p *page, m *merge) error {
	for m.Len() > 0 && p.hasRoom() {
		first := m.first()
		s.next[first.index] = offsetOf(first.iter.Key()) + 1
		if s.filter.matches(&first.entry) {
			verdict, err := schemas.DecodeAs[*schemas.Verdict](first.entry.record)
			if err != nil {
				return err
			}
			p.add(verdict, &first.entry, encodeOffsets(s.logTag, s.next))
		}
		if err := m.advance(); err != nil {
			return err
		}
	}
	return nil
}

func (v *View) positions(lanes []*lane) []int64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	next := make([]int64, len(lanes))
	for i, l := range lanes {
		next[i] = l.next
	}
	return next
}

package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/memvigil/memvigil/schemas"
)

// lane is one of the old partitions of events.
type lane struct {
	events *cursor
	// head is its next event, or nil at its end. It has that offset, and the partition then has that clock.
	head   *schemas.Event
	offset int64
	clock  schemas.Time
	// history is what the old detector concluded from it.
	history *history
}

// merger yields the old partitions' events in the order in which they were
// appended. Each partition's own order is kept, whatever the stamps say, so a
// store-wide event comes once every partition has reached its copy of it.
type merger struct {
	lanes []*lane
	seq   int64
	read  func()
}

// next returns the lane whose head comes next, or nil at the end.
func (m *merger) next() (first *lane) {
	for _, l := range m.lanes {
		// Only a store-wide event has a number, so those wait for the others.
		if l.head != nil && (first == nil || cmp.Or(cmp.Compare(l.head.Stamp.Seq, first.head.Stamp.Seq), cmp.Compare(l.clock, first.clock)) < 0) {
			first = l
		}
	}
	return first
}

// pop moves past a lane's head, and past the other copies of it.
func (m *merger) pop(ctx context.Context, l *lane) error {
	if l.head.Stamp.Seq == 0 {
		return m.advance(ctx, l)
	}
	m.seq = l.head.Stamp.Seq
	for _, l := range m.lanes {
		if l.head != nil && l.head.Stamp.Seq == m.seq {
			if err := m.advance(ctx, l); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance passes over feedback, which is made anew, a second copy of a
// store-wide event, and what the old detector made a dead letter of.
func (m *merger) advance(ctx context.Context, l *lane) error {
	for l.head = nil; ; {
		record, err := l.events.next(ctx)
		if record == nil {
			return err
		}
		m.read()
		message, err := schemas.Decode(record.Value)
		if errors.Is(err, schemas.ErrUnknownSchema) {
			return fmt.Errorf("a newer memvigil wrote offset %d of %s; migrate with that one: %w", record.Offset, l.events.topic, err)
		}
		e, ok := message.(*schemas.Event)
		if !ok || err != nil {
			continue
		}
		if e.Type.Keyed() {
			e.Stamp.Seq = 0
		}
		if l.clock = max(l.clock, e.Stamp.Appended); e.Stamp.Seq == 0 || e.Stamp.Seq > m.seq {
			l.head, l.offset = e, record.Offset
			return nil
		}
	}
}

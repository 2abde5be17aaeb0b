package postgres

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/memvigil/memvigil/schemas"
)

// queue passes events on in commit order. It is empty unless a row is in doubt.
type queue struct {
	epoch int64
	out   chan<- parcel
	// seen is how far the stream has been read, and sent how far passed on.
	seen, sent   progress
	entries      []entry
	doubts       map[string][]*doubt
	bytes, limit int
	batch        []*schemas.Event
	// cargo is the batch's, and room bounds that of all parcels under way.
	cargo cargo
	room  *semaphore.Weighted
}

// entry is an event or, with none, the end of a transaction.
type entry struct {
	event *schemas.Event
	doubt *doubt
	extra Extra
	end   progress
}

func (e entry) size() int {
	size := rowOverhead
	if e.event != nil {
		size += len(e.event.Key) + len(e.event.Value) + e.extra.size()
	}
	if e.event != nil && e.event.Parts != nil {
		size += len(*e.event.Parts) * rowOverhead / 8
	}
	if e.doubt != nil {
		size += e.doubt.row.cells.size()
	}
	return size
}

func newQueue(from checkpoint, limit int, out chan<- parcel) *queue {
	return &queue{
		epoch: from.Epoch, seen: from.progress, sent: from.progress, limit: limit, out: out,
		doubts: map[string][]*doubt{}, room: semaphore.NewWeighted(maxCargo),
	}
}

// lose notes a gap at once, so that no position past its cause is saved without it.
func (q *queue) lose(gap gapError) { q.seen.Gap = cmp.Or(q.seen.Gap, gap) }

// add takes a committed transaction that ends at end.
func (q *queue) add(ctx context.Context, tx *transaction, end lsn) error {
	q.lose(tx.gap)
	q.weigh(tx)
	err := tx.each(q.epoch, func(e *schemas.Event, d *doubt, extra Extra) error {
		if d != nil {
			q.doubts[d.key] = append(q.doubts[d.key], d)
		}
		q.push(entry{event: e, doubt: d, extra: extra})
		return q.release(ctx)
	})
	q.seen.Last, q.seen.Position = tx.commit, end
	q.push(entry{end: q.seen})
	return err
}

func (q *queue) weigh(tx *transaction) {
	weighAll := func(doubts []*doubt) {
		for _, d := range doubts {
			if d.weigh(tx) {
				q.lose(gapValueLost)
			}
		}
	}
	if tx.sweeping() {
		for _, doubts := range q.doubts {
			weighAll(doubts)
		}
		return
	}
	for key := range tx.rows {
		weighAll(q.doubts[key])
	}
}

func (q *queue) push(e entry) {
	q.entries = append(q.entries, e)
	q.bytes += e.size()
}

// advance says that every commit before position has been added.
func (q *queue) advance(ctx context.Context, position lsn) error {
	q.seen.Position = max(q.seen.Position, position)
	if err := q.release(ctx); err != nil {
		return err
	}
	if len(q.entries) == 0 {
		q.sent = q.seen
	}
	return q.flush(ctx)
}

// release passes on what no doubt holds back. Past the limit it gives doubts up.
func (q *queue) release(ctx context.Context) error {
	for len(q.entries) > 0 {
		e := q.entries[0]
		if d := e.doubt; d != nil {
			if !d.refuted && q.seen.Position < d.until {
				if q.bytes <= q.limit {
					return nil
				}
				if d.refuted = true; d.row.edited {
					q.lose(gapValueLost)
				}
			}
			if q.doubts[d.key] = slices.Delete(q.doubts[d.key], 0, 1); len(q.doubts[d.key]) == 0 {
				delete(q.doubts, d.key)
			}
		}
		q.entries[0], q.entries, q.bytes = entry{}, q.entries[1:], q.bytes-e.size()
		if e.event == nil {
			q.sent = e.end
		} else if e.doubt == nil || !e.doubt.refuted {
			q.batch = append(q.batch, e.event)
			q.cargo.add(e.event, e.extra)
		} else if parts := partsOnly(e.event); parts != nil {
			q.batch = append(q.batch, parts)
			q.cargo.add(parts, Extra{Vectors: e.extra.Vectors})
		}
		if len(q.batch) == parcelEvents || q.cargo.weight >= parcelCargo {
			if err := q.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (q *queue) flush(ctx context.Context) error {
	p := parcel{q.batch, q.sent, q.cargo}
	p.Gap, q.batch, q.cargo = q.seen.Gap, nil, cargo{}
	if p.weight = min(p.weight, maxCargo); p.weight > 0 {
		if err := q.room.Acquire(ctx, p.weight); err != nil {
			return err
		}
	}
	return send(ctx, q.out, p)
}

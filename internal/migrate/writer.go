package migrate

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"time"

	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const (
	// A writer appends once it holds writerBytes, counting recordBytes for each record's framing.
	writerBytes = 256 << 10
	recordBytes = 16
	// padRecords are appended at a time, to bring a partition to an offset.
	padRecords = 100_000
	fetchWait  = time.Second
)

// writer makes a partition of the target hold the records that it is given, at
// their offsets. Those that an earlier run wrote are compared, and the rest appended.
type writer struct {
	// there reads what the partition had. Its start may be past the first records, which have expired.
	there *cursor
	had   span
	// first and next bound what it has been given, and sum is of what the partition should hold of that.
	first, next int64
	sum         hash.Hash
	frozen      bool

	held      []streams.Record
	heldBytes int
}

// writer returns one whose first record goes at first.
func (m *migration) writer(ctx context.Context, t topology.Topology, topic string, partition int, first int64) (w *writer, err error) {
	w = &writer{there: newCursor(t, topic, partition, span{}), first: first, next: first, sum: sha256.New(), frozen: m.finished}
	if w.had.start, w.had.end, err = t.Log.Bounds(ctx, t.Name(topic), partition); err == nil && w.had.start < first {
		err = w.pad(ctx)
	}
	w.there.span, m.writers = w.had, append(m.writers, w)
	return w, err
}

// pad moves the start to first. Kafka has no way there but to write that many records.
func (w *writer) pad(ctx context.Context) (err error) {
	c := w.there
	if w.frozen {
		if w.had.start = w.first; w.had.end < w.first {
			return errOtherData
		}
		return nil
	}
	for err == nil && w.had.end < w.first {
		blanks := make([]streams.Record, min(padRecords, w.first-w.had.end))
		for i := range blanks {
			blanks[i].Partition = c.partition
		}
		w.had.end += int64(len(blanks))
		err = w.append(ctx, blanks, w.had.end)
	}
	if w.had.start = w.first; err != nil {
		return err
	}
	return c.log.Trim(ctx, c.topic, c.partition, w.first)
}

func (w *writer) put(ctx context.Context, r streams.Record) error {
	r.Partition, r.Offset = w.there.partition, w.next
	if w.next++; r.Offset < w.had.start {
		return nil
	}
	addTo(w.sum, &r)
	if r.Offset < w.had.end {
		return w.compare(ctx, &r)
	}
	if w.frozen {
		return errOtherData
	}
	w.held = append(w.held, r)
	if w.heldBytes += recordBytes + len(r.Key) + len(r.Value); w.heldBytes < writerBytes {
		return nil
	}
	return w.flush(ctx)
}

func (w *writer) compare(ctx context.Context, r *streams.Record) error {
	found, err := w.there.next(ctx)
	if err == nil && (found == nil || found.Offset != r.Offset || !bytes.Equal(found.Key, r.Key) || !bytes.Equal(found.Value, r.Value)) {
		return w.differs(fmt.Sprintf("has another record at offset %d", r.Offset))
	}
	return err
}

func (w *writer) flush(ctx context.Context) error {
	if len(w.held) == 0 {
		return nil
	}
	held := w.held
	w.held, w.heldBytes = nil, 0
	return w.append(ctx, held, w.next)
}

// append checks where the records landed, since a broker that was asked again may have taken them twice.
func (w *writer) append(ctx context.Context, records []streams.Record, want int64) error {
	c := w.there
	if err := c.log.Append(ctx, c.topic, records); errors.Is(err, streams.ErrTooLarge) {
		return fmt.Errorf("%w; run the old deployment until it has read its inbound topics", err)
	} else if err != nil {
		return fmt.Errorf("%w; run this again to go on", err)
	}
	_, end, err := c.log.Bounds(ctx, c.topic, c.partition)
	if err == nil && end != want {
		return w.differs(fmt.Sprintf("ends at %d, not %d, because an append was doubled or something else writes to it", end, want))
	}
	return err
}

func (w *writer) differs(how string) error {
	return fmt.Errorf("partition %d of %s %s: %w", w.there.partition, w.there.topic, how, errOtherData)
}

// verify reads the partition back, and calls read for each record.
func (w *writer) verify(ctx context.Context, read func()) error {
	c := cursor{log: w.there.log, topic: w.there.topic, partition: w.there.partition, span: span{w.had.start, w.next}}
	if _, end, err := c.log.Bounds(ctx, c.topic, c.partition); err != nil {
		return err
	} else if end != w.next {
		return w.differs(fmt.Sprintf("ends at %d, not %d", end, w.next))
	}
	sum := sha256.New()
	err := c.each(ctx, func(r *streams.Record) error {
		addTo(sum, r)
		read()
		return nil
	})
	if err == nil && !bytes.Equal(sum.Sum(nil), w.sum.Sum(nil)) {
		return w.differs("does not hold what was written")
	}
	return err
}

func addTo(sum hash.Hash, r *streams.Record) {
	fields := [][]byte{r.Key, r.Value}
	for _, h := range r.Headers {
		fields = append(fields, []byte(h.Key), h.Value)
	}
	sum.Write(binary.AppendVarint(nil, r.Offset))
	for _, field := range fields {
		sum.Write(binary.AppendVarint(nil, int64(len(field))))
		sum.Write(field)
	}
}

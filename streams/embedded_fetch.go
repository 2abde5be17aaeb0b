package streams

import (
	"context"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

func (e *embedded) Fetch(ctx context.Context, topic string, partition int, offset int64, wait time.Duration) (Batch, error) {
	p, err := e.partition(topic, partition)
	if err != nil {
		return Batch{}, err
	}
	if grown := p.growth(offset); grown != nil && wait > 0 {
		timeout := time.NewTimer(wait)
		defer timeout.Stop()
		select {
		case <-grown:
		case <-timeout.C:
		case <-ctx.Done():
		case <-e.life.Done():
			return Batch{}, ErrClosed
		}
	}
	if err := ctx.Err(); err != nil {
		return Batch{}, err
	}
	batch, err := e.read(p, offset)
	if err != nil {
		return Batch{}, fmt.Errorf("fetch from %s partition %d: %w", topic, partition, err)
	}
	return batch, nil
}

func (e *embedded) read(p *embeddedPartition, offset int64) (Batch, error) {
	start, end := p.bounds()
	batch := Batch{Next: offset, End: end}
	if offset < start || offset > end {
		return batch, outOfRange(offset, start, end)
	}
	if offset == end {
		return batch, nil
	}
	size := 0
	err := e.scan(p.id.recordKey(offset), p.id.recordKey(end), func(iter *pebble.Iterator) error {
		if size >= fetchBytes || offsetOf(iter.Key()) != batch.Next {
			return errStop
		}
		record, err := decodeRecord(iter.Value())
		record.Partition, record.Offset = int(p.id.partition), batch.Next
		batch.Records = append(batch.Records, record)
		batch.Next++
		size += record.size()
		return err
	})
	if err != nil || len(batch.Records) > 0 {
		return batch, err
	}
	// Retention may have passed since the bounds were read.
	if start, end = p.bounds(); offset < start {
		return batch, outOfRange(offset, start, end)
	}
	return batch, fmt.Errorf("%w: offset %d is missing", errDamaged, offset)
}

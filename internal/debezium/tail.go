package debezium

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/memvigil/memvigil/streams"
)

// tail reads the latest records of one of the connector's other topics, in all its partitions.
type tail struct {
	log     streams.Log
	decoder *decoder
	topic   string
	// keep is how many of a partition's last offsets are read. Older ones are passed over.
	keep int64
	next map[int]int64
	// used is how far it had been read when it last told of an empty table, which must count only once.
	used map[int]int64
	// A topic that is missing is slow to ask for, so it is left alone for pause.
	pause  time.Duration
	missed time.Time
}

// resume goes on from the offsets that save stored.
func (t *tail) resume(ctx context.Context, group string) error {
	if t == nil {
		return nil
	}
	partitions, err := t.log.Partitions(ctx, t.topic)
	for p := 0; p < partitions && err == nil; p++ {
		var next int64
		if next, err = t.log.Committed(ctx, group, t.topic, p); err == nil && next >= 0 {
			t.next[p] = next
		}
	}
	if t.used = maps.Clone(t.next); errors.Is(err, streams.ErrNoTopic) {
		return nil
	}
	return err
}

func (t *tail) save(ctx context.Context, group string) error {
	for p, next := range t.used {
		if err := t.log.Commit(ctx, group, t.topic, p, next); err != nil && !errors.Is(err, streams.ErrNoTopic) {
			return err
		}
	}
	return nil
}

// read hands on each new record. One that cannot be read only delays the feed, so it is left out.
func (t *tail) read(ctx context.Context, each func(fields map[string]any)) error {
	if t == nil || time.Since(t.missed) < t.pause {
		return nil
	}
	partitions, err := t.log.Partitions(ctx, t.topic)
	for p := 0; p < partitions && err == nil; p++ {
		err = t.readPartition(ctx, p, each)
	}
	if errors.Is(err, streams.ErrNoTopic) {
		clear(t.next)
		t.used, t.missed = nil, time.Now()
		return nil
	}
	return err
}

func (t *tail) readPartition(ctx context.Context, p int, each func(map[string]any)) error {
	if _, ok := t.next[p]; !ok {
		start, end, err := t.log.Bounds(ctx, t.topic, p)
		if err != nil {
			return err
		}
		t.next[p] = max(start, end-t.keep)
	}
	for end := int64(-1); end < 0 || t.next[p] < end; {
		batch, err := t.log.Fetch(ctx, t.topic, p, t.next[p], 0)
		if errors.Is(err, streams.ErrOutOfRange) {
			delete(t.next, p)
			return nil
		} else if err != nil {
			return err
		}
		if end < 0 {
			end = batch.End
		}
		for _, record := range batch.Records {
			fields, _, err := t.decoder.decode(ctx, record.Value)
			if errors.Is(err, errRegistry) {
				t.next[p] = record.Offset
				return err
			} else if err == nil {
				each(fields)
			}
		}
		if batch.Next <= t.next[p] {
			return nil
		}
		t.next[p] = max(batch.Next, end-t.keep)
	}
	return nil
}

package streams

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// expireEvery is how long a record may outlive its topic's retention.
const expireEvery = time.Minute

func (e *embedded) expireLoop() {
	ticker := time.NewTicker(expireEvery)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			if err := e.expire(now); err != nil && e.life.Err() == nil {
				slog.Warn("the embedded log could not drop expired records", "error", err)
			}
		case <-e.life.Done():
			return
		}
	}
}

func (e *embedded) expire(now time.Time) error {
	for name, value := range e.topics.Range {
		topic := value.(*embeddedTopic)
		if topic.Retention == 0 {
			continue
		}
		for _, p := range topic.partitions {
			if err := e.dropBefore(p, now.Add(-topic.Retention)); err != nil {
				return fmt.Errorf("topic %s: %w", name, err)
			}
		}
	}
	return nil
}

func (e *embedded) dropBefore(p *embeddedPartition, cutoff time.Time) error {
	start, end := p.bounds()
	keep := start
	err := e.scan(p.id.recordKey(start), p.id.recordKey(end), func(iter *pebble.Iterator) error {
		value := iter.Value()
		if len(value) < int64Bytes {
			return errDamaged
		}
		if readInt64(value) >= cutoff.UnixMilli() {
			return errStop
		}
		keep = offsetOf(iter.Key()) + 1
		return e.life.Err()
	})
	if err != nil || keep == start {
		return err
	}
	return e.write(e.life, &write{apply: func(batch *pebble.Batch) {
		// Readers learn of the new start before the records go.
		p.mu.Lock()
		defer p.mu.Unlock()
		p.start = max(p.start, keep)
		_ = batch.DeleteRange(p.id.recordKey(start), p.id.recordKey(p.start), nil)
		_ = batch.Set(p.id.key(startTag), appendInt64(nil, p.start), nil)
	}})
}

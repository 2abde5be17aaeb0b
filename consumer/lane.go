package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

const (
	fetchWait  = 5 * time.Second
	retryAfter = time.Second
)

// lane fetches one partition, one batch ahead of the Reader.
type lane struct {
	log       streams.Log
	topic     string
	partition int
	// at is the caller's position, which only the Reader touches, and ahead is how far has been fetched.
	at    *position
	ahead place
	// outage is why the last fetch failed, if Kafka was out of reach.
	outage atomic.Pointer[error]
}

// item is a verdict, an error, or only a move of the offset.
type item struct {
	lane    *lane
	verdict *schemas.Verdict
	err     error
	// after is the place past it.
	after place
}

// blocks reports whether going past the item would lose something.
func (i item) blocks() bool { return errors.Is(i.err, ErrLost) || errors.Is(i.err, ErrUnreadable) }

func (l *lane) String() string { return fmt.Sprintf("partition %d of %s", l.partition, l.topic) }

func (l *lane) run(ctx context.Context, out chan<- []item) {
	for failed := false; ctx.Err() == nil; {
		items, err := l.fetch(ctx, failed)
		failed = err != nil
		if errors.Is(err, streams.ErrUnavailable) {
			if l.outage.Swap(&err) == nil {
				slog.Warn("cannot read memvigil's verdicts; will try again", "error", err)
			}
		} else if l.outage.Store(nil); failed {
			items = []item{{lane: l, err: advise(err)}}
		}
		if len(items) > 0 && ctx.Err() == nil {
			select {
			case out <- items:
			case <-ctx.Done():
			}
		}
		if failed {
			_ = pause.For(ctx, retryAfter)
		}
	}
}

// fetch verifies after a failure, during which the topic may have been replaced.
func (l *lane) fetch(ctx context.Context, verify bool) (items []item, err error) {
	if verify {
		if err := l.verify(ctx); err != nil {
			return nil, err
		}
	}
	batch, err := l.log.Fetch(ctx, l.topic, l.partition, l.ahead.Next, fetchWait)
	if errors.Is(err, streams.ErrOutOfRange) {
		return l.lost(ctx)
	} else if err != nil {
		return nil, err
	}
	for _, record := range batch.Records {
		items = append(items, l.decode(record))
		l.ahead = items[len(items)-1].after
	}
	if batch.Next > l.ahead.Next {
		l.ahead = place{Next: batch.Next}
		items = append(items, item{lane: l, after: l.ahead})
	}
	return items, nil
}

func (l *lane) decode(record streams.Record) item {
	v, err := schemas.DecodeAs[*schemas.Verdict](record.Value)
	if err != nil {
		err = fmt.Errorf("%w: offset %d in %s: %w", ErrUnreadable, record.Offset, l, err)
		return item{lane: l, err: err, after: place{Next: record.Offset + 1}}
	}
	return item{lane: l, verdict: v, after: place{record.Offset + 1, sumOf(v)}}
}

// lost names what was deleted, and goes on from the partition's new start.
func (l *lane) lost(ctx context.Context) ([]item, error) {
	start, _, err := l.log.Bounds(ctx, l.topic, l.partition)
	if err != nil {
		return nil, err
	}
	if start <= l.ahead.Next {
		return nil, errors.Join(l.verify(ctx), pause.For(ctx, retryAfter))
	}
	err = fmt.Errorf("%w: offsets %d to %d in %s were deleted before they were read", ErrLost, l.ahead.Next, start-1, l)
	l.ahead = place{Next: start}
	return []item{{lane: l, err: err, after: l.ahead}}, nil
}

// verify checks that the partition still has the last verdict that was read, unless that has expired.
func (l *lane) verify(ctx context.Context) error {
	next := l.ahead.Next
	start, end, err := l.log.Bounds(ctx, l.topic, l.partition)
	switch {
	case err != nil:
		return err
	case next > end:
		return fmt.Errorf("%w: %s was read up to offset %d, but ends at %d, so it was made anew or has lost records", ErrOtherLog, l, next, end)
	case next <= start || l.ahead.Sum == 0:
		return nil
	}
	batch, err := l.log.Fetch(ctx, l.topic, l.partition, next-1, 0)
	if err == nil && len(batch.Records) > 0 && l.decode(batch.Records[0]).after != l.ahead {
		return fmt.Errorf("%w: offset %d in %s is not the verdict that was read there, so the topic was made anew", ErrOtherLog, next-1, l)
	}
	return err
}

// seekEnd reads the last records, so that a late repeat of what came before them is not taken for news.
func (l *lane) seekEnd(ctx context.Context) error {
	const tailRecords = 256
	start, end, err := l.log.Bounds(ctx, l.topic, l.partition)
	for l.ahead = (place{Next: max(start, end-tailRecords)}); err == nil && l.ahead.Next < end; {
		var items []item
		items, err = l.fetch(ctx, false)
		for _, i := range items {
			if i.verdict != nil {
				l.at.fresh(i.verdict.Origin)
			}
		}
	}
	l.at.place = l.ahead
	return err
}

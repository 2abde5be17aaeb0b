package topology

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/memvigil/memvigil/streams"
)

// fetchWait bounds a long poll, and so how late a loop sees its context end.
const fetchWait = time.Second

// Retry calls op until it works or ctx ends. It gives up only on the errors
// of the log that waiting cannot mend.
func Retry(ctx context.Context, what string, op func() error) error {
	pause := backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, MaxInterval: 2 * time.Second, Multiplier: 2, RandomizationFactor: 0.2,
	}
	for {
		err := op()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, streams.ErrOutOfRange), errors.Is(err, streams.ErrTooLarge), errors.Is(err, streams.ErrClosed):
			return err
		}
		slog.Warn("trying again", "to", what, "error", err)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause.NextBackOff()):
		}
	}
}

// Follow hands a partition's batches to handle, empty ones too, from offset
// until ctx ends. The topic's name is its full one.
func (t Topology) Follow(ctx context.Context, topic string, partition int, offset int64, handle func(streams.Batch) error) error {
	// The first fetch does not wait, so that a caller learns at once where the end is.
	for wait := time.Duration(0); ; wait = fetchWait {
		batch, err := t.fetch(ctx, topic, partition, offset, wait)
		if err == nil {
			err = handle(batch)
		}
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		offset = batch.Next
	}
}

func (t Topology) fetch(ctx context.Context, topic string, partition int, offset int64, wait time.Duration) (batch streams.Batch, err error) {
	err = Retry(ctx, "read "+topic, func() error {
		batch, err = t.Log.Fetch(ctx, topic, partition, offset, wait)
		return err
	})
	return batch, err
}

package sink

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/cenkalti/backoff/v5"

	"github.com/memvigil/memvigil/internal/pause"
)

const (
	maxPause      = time.Minute
	maxRetryAfter = time.Hour
)

// retry never gives up. Watermill's own does, and cannot wait for as long as a server asks.
func (c *courier) retry(next message.HandlerFunc) message.HandlerFunc {
	return func(msg *message.Message) ([]*message.Message, error) {
		for pauses := newPauses(c.firstPause); ; {
			_, err := next(msg)
			if err == nil {
				return nil, nil
			}
			if err := c.sink.failed(msg.Context(), err, pauses); err != nil {
				return nil, err
			}
		}
	}
}

func newPauses(first time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: maxPause, Multiplier: 2, RandomizationFactor: 0.2}
}

// failed reports a failure, and waits until it is time to try again or ctx ends.
func (s *sink) failed(ctx context.Context, err error, pauses backoff.BackOff) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	wait, level, text := pauses.NextBackOff(), slog.LevelWarn, "a sink cannot be told; its notices wait"
	if r, ok := errors.AsType[*rejection](err); ok {
		if wait = max(wait, min(r.retryAfter, maxRetryAfter)); r.lasting() {
			level, text = slog.LevelError, "a sink refuses its notices, which wait until that is mended"
		}
	}
	s.failures.Inc()
	slog.Log(ctx, level, text, "sink", s.name, "error", err, "retry_in", wait.Round(time.Millisecond).String())
	return pause.For(ctx, wait)
}

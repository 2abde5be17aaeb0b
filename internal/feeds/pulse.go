package feeds

import (
	"context"
	"time"
)

// The bounds of a feed's patience.
const (
	minPatience = 5 * time.Second
	maxPatience = 15 * time.Second
)

// Patience is how long a holder may be silent before it is replaced. It leaves
// most of the store's feed_timeout for the successor to catch up in.
func Patience(feedTimeout time.Duration) time.Duration {
	if feedTimeout == 0 {
		return maxPatience
	}
	return min(max(feedTimeout/4, minPatience), maxPatience)
}

// Alive returns until when the last pulse says that there is a holder.
func (s Saved) Alive(patience time.Duration) time.Time { return s.Pulse.Add(2 * patience) }

// Fed is Alive for a holder whose feed was delivering, and else long past.
func (s Saved) Fed(patience time.Duration) time.Time {
	if !s.Ready {
		return time.Time{}
	}
	return s.Alive(patience)
}

// Pulse tells the standbys how the feed is, if that has changed or they might
// soon doubt it. Otherwise it is Held. Call it often, from one goroutine.
func (t *Term) Pulse(ctx context.Context, ready bool, patience time.Duration) error {
	if last := t.pulse; last.Ready != nil && *last.Ready == ready && time.Since(last.At) < patience*2/3 {
		return t.Held(ctx)
	}
	pulse := record{Format: format, Term: t.number, At: time.Now(), Ready: &ready}
	err := t.do(ctx, func() error { return write(ctx, t.lane.topology, t.lane.name, pulse) })
	if err == nil {
		t.pulse = pulse
	}
	return err
}

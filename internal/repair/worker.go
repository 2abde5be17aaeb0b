package repair

import (
	"context"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// A worker with nothing to do looks again when the book changes, but no sooner
	// than breather, and while any incident is open after pollEvery.
	breather  = 20 * time.Millisecond
	pollEvery = 250 * time.Millisecond
)

// work repairs some stores until ctx ends. Each store with a connector has a
// worker of its own, so that one that fails holds up no other.
func (t *term) work(ctx context.Context, names func() []string) error {
	for ctx.Err() == nil {
		changed, busy := t.book.Changed(), false
		for _, name := range names() {
			worked, err := t.pass(ctx, t.store(name))
			if err != nil {
				return err
			}
			busy = busy || worked
		}
		if !busy {
			t.idle(ctx, changed)
		}
	}
	return nil
}

func (t *term) idle(ctx context.Context, changed <-chan struct{}) {
	var poll <-chan time.Time
	if t.book.Summary().Open > 0 {
		poll = time.After(pollEvery)
	}
	_ = pause.For(ctx, breather)
	select {
	case <-ctx.Done():
	case <-changed:
	case <-poll:
	}
}

func (t *term) unconfigured() []string {
	return slices.DeleteFunc(t.book.Summary().Stores, func(name string) bool { return t.stores[name] != nil })
}

// pass takes one batch from each of a store's lanes that has work.
func (t *term) pass(ctx context.Context, s *store) (worked bool, _ error) {
	type source struct {
		lane  incident.Lane
		ripe  time.Duration
		limit int
	}
	policy, paced := t.book.Policy(s.name), min(connector.MaxBatch, s.rate)
	sources := []source{{incident.LanePreview, 0, connector.MaxBatch}, {incident.LaneDue, 0, connector.MaxBatch}}
	if s.mover != nil && policy.Mode != schemas.ModeObserve {
		sources = append(sources, source{incident.LaneNew, 0, paced})
	}
	if policy.Mode == schemas.ModeRepair {
		sources = append(sources, source{incident.LaneNew, policy.Delay, paced}, source{incident.LaneAuto, policy.Delay, paced})
	}
	for _, from := range sources {
		items, err := t.book.Queued(s.name, from.lane, now().Add(-from.ripe), from.limit)
		if err != nil {
			return false, err
		}
		if len(items) == 0 {
			continue
		}
		b := &batch{term: t, store: s, policy: policy, preview: from.lane == incident.LanePreview}
		if err := b.run(ctx, items); err != nil {
			return false, err
		}
		// R3: what nobody asked for is capped in rate.
		_ = pause.For(ctx, time.Duration(b.unasked)*time.Second/time.Duration(s.rate))
		worked = true
	}
	return worked, nil
}

package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// holds is when each key's hold was first read from the quarantine topic.
type holds struct {
	mu   sync.Mutex
	read map[string]time.Time
}

// watchHolds follows every partition until stop is called.
func watchHolds(ctx context.Context, r *rig) (h *holds, stop func()) {
	h = &holds{read: map[string]time.Time{}}
	return h, r.followQuarantine(ctx, h.note)
}

// followQuarantine calls note from one goroutine for each partition, until stop is called.
func (r *rig) followQuarantine(ctx context.Context, note func(streams.Batch) error) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	for partition := range r.Partitions {
		following.Go(func() {
			if err := r.topology.Follow(ctx, r.topology.Name(topology.Quarantine), partition, 0, note); err != nil {
				r.fail(fmt.Errorf("read the quarantine topic: %w", err))
			}
		})
	}
	return func() {
		cancel()
		following.Wait()
	}
}

func (h *holds) note(batch streams.Batch) error {
	now := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, record := range batch.Records {
		hold, err := schemas.DecodeAs[*schemas.Hold](record.Value)
		if err != nil {
			return err
		}
		key := hold.Verdict.Key
		if !hold.Open {
			return fmt.Errorf("%q was released", key)
		}
		if h.read[key].IsZero() {
			h.read[key] = now
		}
	}
	return nil
}

// readAt is zero for a key that is not held.
func (h *holds) readAt(key string) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.read[key]
}

func (h *holds) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.read)
}

// check wants exactly the tampered keys held.
func (h *holds) check(tampered map[string]bool) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key := range h.read {
		if !tampered[key] {
			return fmt.Errorf("the honest key %q is held", key)
		}
	}
	if len(h.read) < len(tampered) {
		return fmt.Errorf("%d of %d tampered keys are not held", len(tampered)-len(h.read), len(tampered))
	}
	return nil
}

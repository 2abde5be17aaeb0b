package main

import (
	"context"
	"sync"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
)

const (
	listEvery = 500 * time.Millisecond
	listFor   = 10 * time.Second
)

// listing is the open holds: the key of each finding.
type listing map[string]string

// lapse is a hold that one listing had, and the next did not.
type lapse struct {
	Finding, Key, Ingest string
	// By is when that next listing had ended.
	By schemas.Time
}

// watch reads the quarantine from each ingest in turn, for the whole run.
type watch struct {
	mu       sync.Mutex
	last     listing
	keys     map[string]bool
	lapses   []lapse
	listings int
}

func (r *run) watchQuarantine(stop context.Context) {
	for n := 0; pause.For(stop, listEvery) == nil; n++ {
		ingest := r.role("ingest")[n%copies]
		if ingest.paused.Load() {
			continue
		}
		ctx, cancel := context.WithTimeout(stop, listFor)
		// A listing that fails says nothing, which is allowed.
		if holds, err := r.list(ctx, ingest); err == nil {
			r.watch.note(ingest.name, holds, now())
		}
		cancel()
	}
}

func (r *run) list(ctx context.Context, ingest *member) (listing, error) {
	holds := listing{}
	for entry, err := range r.direct[ingest].Quarantine(ctx, client.Query{}) {
		if err != nil {
			return nil, err
		}
		holds[entry.Verdict.Finding] = entry.Verdict.Key
	}
	return holds, nil
}

func (w *watch) note(ingest string, holds listing, at schemas.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for finding, key := range w.last {
		if _, still := holds[finding]; !still {
			w.lapses = append(w.lapses, lapse{finding, key, ingest, at})
		}
	}
	w.last, w.keys = holds, map[string]bool{}
	for _, key := range holds {
		w.keys[key] = true
	}
	w.listings++
}

func (w *watch) holds(key string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.keys[key]
}

package ingest

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/internal/pgstore"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// secondRead waits for vectors, which are often written just after their row.
	secondRead = 3 * time.Second
	readPoll   = 20 * time.Millisecond
	readWait   = time.Minute
	// maxReadPause is the longest pause after reads that failed.
	maxReadPause = time.Minute
	// maxQueuedBytes bounds one queue of keys, at about 100,000 short ones.
	maxQueuedBytes = 16 << 20
	keyOverhead    = 128
	// maxUnsettledBytes bounds what has been read, and waits for the feed to catch up.
	maxUnsettledBytes = 32 << 20
)

// keyQueue holds each key once, in the order that they came.
type keyQueue struct {
	mu    sync.Mutex
	keys  []string
	due   map[string]time.Time
	bytes int
}

// push reports whether there was room. A key that is waiting becomes due later.
func (q *keyQueue) push(due time.Time, keys ...string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.due == nil {
		q.due = map[string]time.Time{}
	}
	for _, key := range keys {
		if _, waiting := q.due[key]; !waiting {
			if q.bytes >= maxQueuedBytes {
				return false
			}
			q.keys, q.bytes = append(q.keys, key), q.bytes+len(key)+keyOverhead
		}
		q.due[key] = due
	}
	return true
}

// pop takes up to a batch of the keys that are due.
func (q *keyQueue) pop(now time.Time) (keys []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for looks := min(len(q.keys), connector.MaxBatch); looks > 0; looks-- {
		key := q.keys[0]
		if q.keys = q.keys[1:]; q.due[key].After(now) {
			q.keys = append(q.keys, key)
			continue
		}
		delete(q.due, key)
		keys, q.bytes = append(keys, key), q.bytes-len(key)-keyOverhead
	}
	return keys
}

func (q *keyQueue) len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.keys)
}

// readBack reads each key promptly, and once more a little later.
func (t *tableKeeper) readBack(ctx context.Context) {
	var unsettled []vault.Capture
	for delay := time.Duration(0); pause.For(ctx, delay) == nil && ctx.Err() == nil; {
		now := time.Now()
		first := t.changed.pop(now)
		if len(first) < connector.MaxBatch {
			first = append(first, t.scanned.pop(now)...)
		}
		keys := slices.Compact(slices.Sorted(slices.Values(slices.Concat(first, t.again.pop(now)))))
		var err error
		if unsettled, err = t.settle(ctx, unsettled); err == nil {
			unsettled, err = t.capture(ctx, keys, unsettled)
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot add rows' dependents to the vault, and will try again", "store", t.store, "error", err)
			t.enqueue(&t.again, now, keys...)
			delay = min(max(2*delay, time.Second), maxReadPause)
			continue
		}
		t.enqueue(&t.again, now.Add(secondRead), first...)
		if delay = readPoll; len(keys) >= connector.MaxBatch {
			delay = 0
		}
	}
}

// capture adds to unsettled the reads that would replace an earlier one.
func (t *tableKeeper) capture(ctx context.Context, keys []string, unsettled []vault.Capture) ([]vault.Capture, error) {
	ctx, cancel := context.WithTimeout(ctx, readWait)
	defer cancel()
	for some := range slices.Chunk(keys, connector.MaxBatch) {
		items, vectors, err := t.rows.ReadApart(ctx, some)
		if err != nil {
			return unsettled, err
		}
		later, err := t.vault.Attach(ctx, t.store, false, t.capturesOf(items, vectors)...)
		if err != nil {
			return unsettled, err
		}
		unsettled = t.await(unsettled, later)
	}
	return unsettled, nil
}

func (t *tableKeeper) capturesOf(items []connector.Item, vectors []pgstore.Vectors) (captures []vault.Capture) {
	now := schemas.TimeOf(time.Now())
	for i, item := range items {
		if item.Err != nil && time.Since(t.warned) > maxReadPause {
			t.warned = time.Now()
			slog.Warn("a row is in the vault without its dependents", "store", t.store, "key", item.Key, "error", item.Err)
		}
		if item.Err == nil && !item.Aside && !item.Hash.IsZero() && item.Rest != nil {
			captures = append(captures, vault.Capture{
				Key: item.Key, Hash: item.Hash, Rest: item.Rest, At: now, Vectors: vectors[i], Expiry: t.cfg.Stores[t.store].Postgres.ExpiresAt,
			})
		}
	}
	return captures
}

// await has what does not fit read again later.
func (t *tableKeeper) await(unsettled, more []vault.Capture) []vault.Capture {
	size := 0
	for _, c := range unsettled {
		size += len(c.Rest) + keyOverhead
	}
	for _, c := range more {
		if c.Vectors = nil; size < maxUnsettledBytes {
			unsettled, size = append(unsettled, c), size+len(c.Rest)+keyOverhead
		} else {
			t.enqueue(&t.again, time.Now().Add(secondRead), c.Key)
		}
	}
	return unsettled
}

// settle attaches the captures that the feed has passed, and returns the others.
func (t *tableKeeper) settle(ctx context.Context, unsettled []vault.Capture) ([]vault.Capture, error) {
	passed := 0
	for passed < len(unsettled) && int64(unsettled[passed].At) <= t.delivered.Load() {
		passed++
	}
	if _, err := t.vault.Attach(ctx, t.store, true, unsettled[:passed]...); err != nil {
		return unsettled, err
	}
	return slices.Delete(unsettled, 0, passed), nil
}

package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const (
	// pollEvery is how soon a revocation through another ingest is known here.
	pollEvery = time.Second
	// MaxStale is how long stored tokens are honoured without word from the log.
	MaxStale = 10 * time.Second
	// pollRest limits how often unknown tokens can make the log be asked.
	pollRest = 25 * time.Millisecond
)

var (
	errUnread = errors.New("they have not been read yet")
	errSilent = errors.New("the log does not answer")
)

// Registry is this process's copy of the tokens topic.
type Registry struct {
	log   streams.Log
	topic string
	now   func() time.Time
	wake  chan struct{}
	// next is the offset to read, and belongs to Run.
	next int64

	mu   sync.RWMutex
	roll roll
	// tried and fresh are when the last poll began, and the last that worked.
	tried, fresh time.Time
	fault        error
	// polled is closed, and replaced, after each poll.
	polled chan struct{}
}

// NewRegistry returns a Registry that knows no token until it is Run.
func NewRegistry(t topology.Topology, now func() time.Time) *Registry {
	return &Registry{log: t.Log, topic: t.Name(topology.Tokens), now: now, wake: make(chan struct{}, 1), fault: errUnread, polled: make(chan struct{})}
}

// Run keeps up with the topic until ctx ends.
func (r *Registry) Run(ctx context.Context) {
	for {
		began := r.now()
		poll, cancel := context.WithTimeout(ctx, MaxStale)
		err := r.poll(poll)
		if cancel(); ctx.Err() != nil {
			return
		}
		r.report(began, err)
		_ = pause.For(ctx, pollRest)
		select {
		case <-r.wake:
		case <-time.After(pollEvery - pollRest):
		case <-ctx.Done():
			return
		}
	}
}

func (r *Registry) poll(ctx context.Context) error {
	start, end, err := r.log.Bounds(ctx, r.topic, 0)
	if err != nil {
		return err
	}
	if r.next > end || (r.next > 0 && r.next < start) {
		// A revocation may be among what was missed, so only what is there counts.
		slog.Error("the topic of tokens has lost records, so it is read again", "topic", r.topic)
		r.mu.Lock()
		r.roll, r.next, r.fresh = roll{}, 0, time.Time{}
		r.mu.Unlock()
	}
	for r.next = max(r.next, start); r.next < end; {
		batch, err := r.log.Fetch(ctx, r.topic, 0, r.next, pollEvery)
		if err == nil {
			err = cmp.Or(r.take(batch), ctx.Err())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// take stops at a record of a newer format, which may be a revocation.
func (r *Registry) take(batch streams.Batch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, stored := range batch.Records {
		rec, err := decodeRecord(stored.Value)
		if errors.Is(err, errNewer) {
			r.next = stored.Offset
			return fmt.Errorf("%s: %w", r.topic, err)
		}
		if err == nil {
			err = r.roll.apply(rec)
		}
		if err != nil {
			slog.Error("skipping a record", "topic", r.topic, "offset", stored.Offset, "cause", err)
		}
	}
	r.next = batch.Next
	return nil
}

func (r *Registry) report(began time.Time, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && (r.fault == nil || errors.Is(r.fault, errUnread)) {
		slog.Warn("cannot read the stored tokens", "error", err)
	}
	if r.tried, r.fault = began, err; err == nil {
		r.fresh = began
	}
	close(r.polled)
	r.polled = make(chan struct{})
}

// CatchUp returns once all that is on the topic now has been read.
func (r *Registry) CatchUp(ctx context.Context) error {
	for since := r.now(); ; {
		r.mu.RLock()
		done, fault, polled := r.tried.After(since), r.fault, r.polled
		r.mu.RUnlock()
		if done {
			return outOfDate(fault)
		}
		select {
		case r.wake <- struct{}{}:
		default:
		}
		select {
		case <-polled:
		case <-ctx.Done():
			return outOfDate(cmp.Or(fault, errSilent))
		}
	}
}

// Ready returns nil if the topic was read to its end within MaxStale.
func (r *Registry) Ready() error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.now().Sub(r.fresh) <= MaxStale {
		return nil
	}
	return outOfDate(cmp.Or(r.fault, errSilent))
}

func outOfDate(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("this ingest cannot tell whether its stored tokens are up to date: %w", cause)
}

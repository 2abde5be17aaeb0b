package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/memvigil/memvigil/internal/merkle"
	"github.com/memvigil/memvigil/schemas"
)

const readyPoll = 100 * time.Millisecond

// ErrNotStreaming means that this process cannot scan the table now.
var ErrNotStreaming = errors.New("this ingest is not streaming the table")

// Snapshot is what a scan saw.
type Snapshot struct {
	Root string
	Rows int
	// It was taken between these two times, by our clock.
	From, To time.Time
}

type scanRequest struct {
	// abandoned ends when the caller has left.
	abandoned context.Context
	snapshot  Snapshot
	done      chan error
}

// Scan sends the table as a scan, beside the stream, under one snapshot. It
// waits for others like it, and takes the place of a periodic one. A scan that fails or is cancelled has no end.
func (f *Feed) Scan(ctx context.Context) (Snapshot, error) {
	r := &scanRequest{abandoned: ctx, done: make(chan error, 1)}
	for taken := false; !taken; {
		if err := f.Ready(); err != nil {
			return Snapshot{}, fmt.Errorf("%w: %w", ErrNotStreaming, err)
		}
		select {
		case f.scans <- r:
			taken = true
		case <-time.After(readyPoll):
		case <-ctx.Done():
			return Snapshot{}, ctx.Err()
		}
	}
	select {
	case err := <-r.done:
		return r.snapshot, err
	case <-ctx.Done():
		return Snapshot{}, ctx.Err()
	}
}

// serveScans ends with the stream, which waits for it, so the next session's
// scan cannot overlap one of these. life is the feed's.
func (s *session) serveScans(streaming, life context.Context) error {
	for retry := (time.Time{}); streaming.Err() == nil; {
		var r *scanRequest
		select {
		case <-streaming.Done():
		case r = <-s.scans:
		case <-s.watch.wake:
		case <-s.scanDue(retry):
			r, retry = s.scanPeriodically(streaming, life)
		}
		if r != nil {
			r.done <- s.serve(streaming, life, r)
		}
	}
	return nil
}

func (s *session) serve(streaming, life context.Context, r *scanRequest) error {
	ctx, cancel := context.WithCancel(streaming)
	defer cancel()
	defer context.AfterFunc(r.abandoned, cancel)()
	err := s.sideScan(ctx, life, func(ctx context.Context, side *session) (int, error) {
		err := side.scanToRoot(ctx, &r.snapshot)
		return r.snapshot.Rows, err
	})
	if err != nil && streaming.Err() != nil {
		return fmt.Errorf("%w: the stream stopped during the scan", ErrNotStreaming)
	}
	return scrub(err)
}

func (s *session) scanToRoot(ctx context.Context, into *Snapshot) (err error) {
	tree := merkle.New()
	defer tree.Close()
	into.From = time.Now()
	into.To, err = s.scan(ctx, "", func(batch []*schemas.Event) {
		into.Rows += len(batch)
		for _, row := range batch {
			tree.Add(row.Key, row.Hash)
		}
	})
	if err == nil {
		into.Root, err = tree.Root()
	}
	return err
}

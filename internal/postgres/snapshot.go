package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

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

// Scan sends the table as a scan, beside the stream, after any that is under
// way. A scan that fails or is cancelled has no end.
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
	for {
		select {
		case <-streaming.Done():
			return nil
		case r := <-s.scans:
			ctx, cancel := context.WithCancel(streaming)
			stop := context.AfterFunc(r.abandoned, cancel)
			err := scrub(s.takeSnapshot(ctx, life, &r.snapshot))
			stop()
			cancel()
			if err != nil && streaming.Err() != nil {
				err = fmt.Errorf("%w: the stream stopped during the scan", ErrNotStreaming)
			}
			r.done <- err
		}
	}
}

// takeSnapshot never gives up on a begin or an end before life does: one that
// landed late, inside the next scan, would make rows look deleted.
func (s *session) takeSnapshot(ctx, life context.Context, into *Snapshot) (err error) {
	side := &session{Feed: s.Feed, server: s.server, table: s.table, publication: s.publication}
	if side.conn, err = pgx.ConnectConfig(ctx, s.connCfg); err != nil {
		return err
	}
	defer hangUp(side.conn)
	if err := s.checkCatalog(ctx, side.conn); err != nil {
		return err
	}
	if err := s.emit(life, &schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseBegin}); err != nil {
		return err
	}
	if err := side.scanToRoot(ctx, into); err != nil {
		return err
	}
	if err := s.checkCatalog(ctx, side.conn); err != nil {
		return err
	}
	return s.emit(life, &schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseEnd})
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

package postgres

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/schemas"
)

// bracket sends a scan's begin and end around list, which returns the number
// of rows. It never gives up on either before life does: one that landed late,
// inside the next scan, would make rows look deleted. The begin is sent after
// prepare, with a time before it.
func (s *session) bracket(ctx, life context.Context, prepare func() error, list func() (int, error)) error {
	if err := s.review(ctx, s.conn); err != nil {
		return err
	}
	upsets, name, at := s.watch.begin(), rand.Text(), schemas.TimeOf(time.Now())
	if err := prepare(); err != nil {
		return err
	}
	if err := s.emit(life, &schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseBegin, Scan: name, At: at}); err != nil {
		return err
	}
	s.listing.Store(&name)
	defer s.listing.Store(nil)
	rows, err := list()
	if err == nil {
		err = s.review(ctx, s.conn)
	}
	if err != nil {
		return err
	}
	return s.endScan(life, name, upsets, rows)
}

// begin takes back a call for a scan, since the one that is beginning answers it.
func (w *watch) begin() (upsets int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case <-w.wake:
	default:
	}
	return w.upsets
}

func (s *session) endScan(ctx context.Context, name string, upsets, rows int) error {
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	next := s.watch.state
	if len(next.Unintended) > 0 {
		// The end of a scan with no gap in it would say that the store can be seen again.
		if err := s.emit(ctx, &schemas.Event{Type: schemas.TypeGap, Reason: gapOf(next.Unintended[0]).reason()}); err != nil {
			return err
		}
	}
	if err := s.emit(ctx, &schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseEnd, Scan: name}); err != nil {
		return err
	}
	next.Scanned, next.Rows, next.Attempts, next.Owed = time.Now(), rows, 0, s.watch.upsets != upsets
	s.update(func(status *Status) { status.Scanned = next.Scanned })
	return s.remember(ctx, next)
}

// sideScan is a scan beside the stream, on a connection of its own.
func (s *session) sideScan(ctx, life context.Context, list func(ctx context.Context, side *session) (int, error)) (err error) {
	side := &session{Feed: s.Feed, server: s.server, table: s.table, publication: s.publication, watch: s.watch, poller: s.poller}
	if side.conn, err = pgx.ConnectConfig(ctx, s.connCfg); err != nil {
		return err
	}
	defer hangUp(side.conn)
	if err := s.checkCatalog(ctx, side.conn); err != nil {
		return err
	}
	return side.bracket(ctx, life, func() error { return nil }, func() (int, error) {
		rows, err := list(ctx, side)
		if err == nil {
			err = s.checkCatalog(ctx, side.conn)
		}
		if err == nil && s.poller != nil {
			// A row that expired, and was written again behind the scan, must not look deleted.
			err = s.poller.flush(ctx)
		}
		return rows, err
	})
}

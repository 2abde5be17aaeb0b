package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/schemas"
)

// Without a stream, scans find what nobody ledgered. What was ledgered is
// looked up after its ack, so that a heartbeat can vouch for it as a stream's does.

// lookupInterval is the time between two looks at the log's acks.
const lookupInterval = 250 * time.Millisecond

// Acks is the log, as a feed that only scans needs it.
type Acks interface {
	// Each shows look the keys of all writes acknowledged since it last
	// succeeded, in this process or another. It may show some again.
	Each(ctx context.Context, look func(keys []string) error) error
}

// LookUp is required with feed: scan. Call it before Run. Each session
// opens the acks anew, since another process may have read on meanwhile.
func (f *Feed) LookUp(open func() Acks) { f.acks = open }

// poller takes requests for a look at the acks now. Each is closed after it.
type poller struct{ flushes chan chan struct{} }

func (p *poller) flush(ctx context.Context) error {
	done := make(chan struct{})
	if err := send(ctx, p.flushes, done); err != nil {
		return err
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// runScans is the rest of a session that has no slot.
func (s *session) runScans(ctx context.Context) error {
	acks := s.acks()
	if err := s.resumeScans(ctx, acks); err != nil {
		return err
	}
	s.watching("feed", s.cfg.Feed)
	s.poller = &poller{make(chan chan struct{})}
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.serveScans(groupCtx, ctx) })
	group.Go(func() error { return s.poll(groupCtx, acks) })
	return group.Wait()
}

func (s *session) resumeScans(ctx context.Context, acks Acks) error {
	if err := s.awaitTable(ctx); err != nil {
		return err
	}
	now := source{System: fmt.Sprint(s.server.database), Config: s.configIdentity(), Table: digest(tableIdentity(s.table, s.publication)), Scans: true}
	const noSlot = 1 // Any position but 0 says that the table has been watched.
	if gap := s.saved.gap(now, slot{exists: s.saved.Epoch != 0}, s.saved.Position); gap != "" || s.saved.Position == 0 {
		if err := s.newEpoch(ctx, now, gap); err != nil {
			return err
		}
		s.saved.Position = noSlot
	}
	if s.saved.Enrolled {
		return nil
	}
	// This fixes our place in the log, so that no ack is missed during the scan.
	if err := s.lookUpAcks(ctx, acks); err != nil {
		return err
	}
	return s.enrol(ctx)
}

func (s *session) poll(ctx context.Context, acks Acks) error {
	for beaten := (time.Time{}); ; {
		flushed := make(chan struct{})
		select {
		case <-ctx.Done():
			return ctx.Err()
		case flushed = <-s.poller.flushes:
		case <-time.After(min(lookupInterval, s.heartbeat)):
		}
		at := time.Now()
		if err := s.lookUpAcks(ctx, acks); err != nil {
			return err
		}
		close(flushed)
		if at.Sub(beaten) < s.heartbeat {
			continue
		}
		beaten = at
		if err := s.checkCatalog(ctx, s.conn); err != nil {
			return err
		}
		if err := s.review(ctx, s.conn); errors.Is(err, errLookAgain) {
			continue
		} else if err != nil {
			return err
		}
		if err := s.emit(ctx, &schemas.Event{Type: schemas.TypeHeartbeat, At: schemas.TimeOf(at)}); err != nil {
			return err
		}
	}
}

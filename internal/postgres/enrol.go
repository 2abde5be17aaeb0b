package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
)

// awaitTable inspects the table. A preset's may not be there yet, since its
// library makes it on first use, and again after a reset.
func (s *session) awaitTable(ctx context.Context) error {
	for logged := false; ; logged = true {
		at := schemas.TimeOf(time.Now())
		fault := s.inspect(ctx)
		if fault == nil {
			return nil
		}
		if err := s.announceFault(ctx, fault); err != nil {
			return errors.Join(fault, err)
		}
		if _, missing := errors.AsType[missingError](fault); !missing || s.cfg.Preset == "" {
			return fault
		}
		s.started = true
		s.update(func(status *Status) { status.Waiting = true })
		s.setReady(fault)
		if !logged {
			s.log.Warn("waiting for the table, which its library makes on first use", "reason", fault)
		}
		// No table has no changes, so a write that is acknowledged meanwhile is lost.
		if err := s.emit(ctx, &schemas.Event{Type: schemas.TypeHeartbeat, At: at}); err != nil {
			return err
		}
		if err := pause.For(ctx, s.heartbeat); err != nil {
			return err
		}
	}
}

// enrol scans the table. After a crash in mid-scan it keeps the slot, so that
// no change since the first attempt is missed.
func (s *session) enrol(ctx context.Context) error {
	s.setReady(errors.New("scanning the table"))
	estimate, err := s.estimate(ctx)
	if err != nil {
		return err
	}
	s.update(func(status *Status) { status.Enrolling, status.Rows, status.Estimate = time.Now(), 0, estimate })
	defer s.update(func(status *Status) { status.Enrolling = time.Time{} })
	// This scan covers whatever the catalog went through before.
	s.watch.state.Marks = nil
	var snapshot string
	// From the scan's begin the detector expects each write in the stream, so the slot comes first.
	makeSlot := func() (err error) {
		if s.saved.Position == 0 {
			snapshot, err = s.createSlot(ctx)
		}
		return err
	}
	if err := s.bracket(ctx, ctx, makeSlot, func() (int, error) { return s.listAll(ctx, snapshot) }); err != nil {
		return err
	}
	s.saved.Enrolled = true
	return s.saveCheckpoint(ctx)
}

func (s *session) estimate(ctx context.Context) (rows int, err error) {
	err = s.briefly(ctx, s.conn, func(ctx context.Context) error {
		return s.conn.QueryRow(ctx, `SELECT greatest((SELECT reltuples::bigint FROM pg_class WHERE oid = $1), pg_stat_get_live_tuples($1))`,
			s.table.oid).Scan(&rows)
	})
	return rows, err
}

func (s *session) listAll(ctx context.Context, snapshot string) (rows int, err error) {
	beating, stop := context.WithCancel(ctx)
	var beats sync.WaitGroup
	beats.Go(func() { s.beatWhileListing(beating) })
	defer beats.Wait()
	defer stop()
	_, err = s.scan(ctx, snapshot, func(batch []*schemas.Event) {
		rows += len(batch)
		s.update(func(status *Status) { status.Rows = rows })
		s.setReady(fmt.Errorf("scanning the table: %d rows so far", rows))
	})
	return rows, err
}

// beatWhileListing says that the feed is alive for as long as rows come.
// Changes wait in the slot, so it vouches only for a time before the slot's.
func (s *session) beatWhileListing(ctx context.Context) {
	at := min(s.born, schemas.TimeOf(time.UnixMicro(s.saved.Epoch)))
	for seen := 0; pause.For(ctx, s.heartbeat) == nil; {
		if rows := s.Status().Rows; rows > seen {
			seen = rows
			_ = s.emit(ctx, &schemas.Event{Type: schemas.TypeHeartbeat, At: at})
		}
	}
}

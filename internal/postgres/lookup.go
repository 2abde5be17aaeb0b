package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

// lookupKeys is how many keys one query asks for.
const lookupKeys = 64

func (s *session) lookUpAcks(ctx context.Context, acks Acks) error {
	defer func() { s.only = selection{} }()
	for {
		err := acks.Each(ctx, func(keys []string) error { return s.lookUp(ctx, keys) })
		switch {
		case !errors.Is(err, streams.ErrOutOfRange) || ctx.Err() != nil:
			return err
		case s.saved.Enrolled: // Otherwise the scan that follows covers them.
			s.saved.Gap = gapAcksTrimmed
			return errors.Join(gapAcksTrimmed, s.saveCheckpoint(ctx))
		}
	}
}

// lookUp sends what each key holds now, as a change. Its parts are left to scans.
func (s *session) lookUp(ctx context.Context, keys []string) error {
	for some := range slices.Chunk(keys, lookupKeys) {
		began := schemas.TimeOf(time.Now())
		found, err := s.find(ctx, some)
		if err != nil {
			return fmt.Errorf("look up written rows: %w", err)
		}
		var events []*schemas.Event
		for _, key := range some {
			change := schemas.Event{Key: key, Op: schemas.OpDelete}
			if row := found[key]; row != nil {
				row.Parts, row.At = nil, began
				change = *row
				change.Op = schemas.OpPut
			}
			change.Type, change.At = schemas.TypeChange, began
			if events = append(events, &change); found[key] != nil && s.listing.Load() != nil {
				events = append(events, found[key])
			}
		}
		if err := s.emit(ctx, events...); err != nil {
			return err
		}
	}
	return nil
}

// find allows for keys that their columns' types refuse, which no row has.
func (s *session) find(ctx context.Context, keys []string) (map[string]*schemas.Event, error) {
	found, err := s.findAll(ctx, keys)
	if !strings.HasPrefix(sqlState(err), classData) {
		return found, err
	}
	if found = map[string]*schemas.Event{}; len(keys) == 1 {
		if s.castable(ctx, keys[0]) {
			return nil, err
		}
		return found, nil
	}
	for half := range slices.Chunk(keys, (len(keys)+1)/2) {
		some, err := s.find(ctx, half)
		if err != nil {
			return nil, err
		}
		maps.Copy(found, some)
	}
	return found, nil
}

func (s *session) castable(ctx context.Context, key string) bool {
	t := Table{s.table}
	err := s.briefly(ctx, s.conn, func(ctx context.Context) error {
		return s.conn.PgConn().ExecParams(ctx, "SELECT", t.KeyParts(key), t.KeyTypes(), nil, nil).Read().Err
	})
	return !strings.HasPrefix(sqlState(err), classData)
}

func (s *session) findAll(ctx context.Context, keys []string) (map[string]*schemas.Event, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	tx, err := s.begin(ctx, s.conn, pgx.RepeatableRead)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	if err := s.pinTable(ctx, ""); err != nil {
		return nil, err
	}
	s.only = s.table.byKeys(keys)
	found, batches := map[string]*schemas.Event{}, make(chan []*schemas.Event)
	var reading errgroup.Group
	reading.Go(func() error {
		defer close(batches)
		return s.readRows(ctx, batches, false)
	})
	for batch := range batches {
		for _, row := range batch {
			found[row.Key] = row
		}
	}
	return found, reading.Wait()
}

func (t *table) byKeys(keys []string) selection {
	var (
		usable []cells
		tests  = []string{"false"}
	)
	for _, key := range keys {
		parts := Table{t}.KeyParts(key)
		if parts == nil {
			continue
		}
		var equal []string
		for _, i := range t.order {
			equal = append(equal, fmt.Sprintf("%s %s $%d", t.columns[i].comparable(), t.columns[i].equals, len(usable)*t.keys+i+1))
		}
		usable, tests = append(usable, parts), append(tests, strings.Join(equal, " AND "))
	}
	return t.selecting("("+strings.Join(tests, " OR ")+")", usable...)
}

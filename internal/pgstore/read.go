package pgstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/postgres"
)

// Read reads the keys, with their dependent rows, in one snapshot. Content that
// cannot be hashed as JSON has no Value: it is in Rest, which an Exact write takes.
func (s *Store) Read(ctx context.Context, keys []string) ([]connector.Item, error) {
	sh, targets, err := s.read(ctx, keys)
	if len(targets) == 0 {
		return nil, err
	}
	items := make([]connector.Item, len(keys))
	for i, t := range targets {
		items[i], targets[i] = sh.item(t), nil
	}
	return items, nil
}

func (s *Store) read(ctx context.Context, keys []string) (*shape, []*target, error) {
	if err := checkBatch(len(keys)); err != nil || len(keys) == 0 {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	targets := make([]*target, len(keys))
	for i, key := range keys {
		targets[i] = &target{Change: connector.Change{Key: key}}
	}
	var sh *shape
	err := s.connected(ctx, func(se *session) error {
		if err := se.begin(ctx, false, targets); err != nil {
			return err
		}
		sh = se.shape
		if err := se.look(ctx, targets); err != nil {
			return err
		}
		return se.gather(ctx, those(targets, inTable))
	})
	if err != nil {
		return nil, nil, passing(err)
	}
	return sh, targets, nil
}

// passing keeps a lock that stopped a whole call from looking like a refusal.
func passing(err error) error {
	if state := stateOf(err); refused(err) && (state == stateLocked || state == stateDeadlock) {
		return ErrLocked
	}
	return err
}

func (sh *shape) item(t *target) connector.Item {
	held := t.held()
	if held == nil {
		return connector.Item{Key: t.Key, Err: t.result.Err}
	}
	item, others := sh.summary(held), sh.others(held)
	item.Value, item.Aside = sh.value(held), t.row == nil
	if item.Aside {
		r := t.aside.Rest
		r.Columns = others
		for i := range r.Rows {
			r.Rows[i].Mark = 0
		}
		item.Rest, _ = r.Encode() // it is no longer than the entry
		return item
	}
	if item.Rest, item.Err = sh.encode(others, t.dependents, t.unknown == nil, false); item.Err != nil {
		item.Rest, item.Err = sh.encode(others, nil, false, false)
	}
	if item.Err != nil {
		return connector.Item{Key: t.Key, Err: item.Err}
	}
	return item
}

func (sh *shape) summary(all values) connector.Item {
	e := sh.Event(all)
	return connector.Item{Key: e.Key, Hash: e.Hash, Version: e.Version, ExpiresAt: e.ExpiresAt}
}

// Scan lists the table's rows in one snapshot, in no order.
func (s *Store) Scan(ctx context.Context, prefix string, page func([]connector.Item) error) error {
	var items []connector.Item
	return s.paged(ctx, func(se *session) (statement, error) {
		names := slices.Concat(se.cfg.Key, se.cfg.Content, []string{se.cfg.Version, se.cfg.ExpiresAt})
		names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
		st := statement{sql: fmt.Sprintf("SELECT %s FROM %s", columnList("", names), se.main.only)}
		// The server cannot spell an unusable key's stand-in.
		if isText(prefix) && !strings.HasPrefix(postgres.UnusablePrefix, prefix) && !strings.HasPrefix(prefix, postgres.UnusablePrefix) {
			st.sql, st.params = st.sql+" WHERE starts_with("+se.KeySQL()+", $1)", [][]byte{[]byte(prefix)}
		}
		all := values{}
		st.row = func(cells [][]byte) {
			for i, name := range names {
				all[name] = cells[i]
			}
			if item := se.summary(all); strings.HasPrefix(item.Key, prefix) {
				items = append(items, item)
			}
		}
		return st, nil
	}, func() error { return flush(&items, page) })
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

func flush[T any](list *[]T, page func([]T) error) error {
	full := *list
	if *list = nil; len(full) == 0 {
		return nil
	}
	return page(full)
}

// paged runs a query through a cursor, and calls between after each MaxBatch rows.
func (s *Store) paged(ctx context.Context, query func(*session) (statement, error), between func() error) error {
	select {
	case s.scans <- struct{}{}:
		defer func() { <-s.scans }()
	case <-ctx.Done():
		return ctx.Err()
	}
	setup, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.connected(setup, func(se *session) error {
		if err := se.begin(setup, false, nil); err != nil {
			return err
		}
		st, err := query(se)
		if err != nil || st.sql == "" {
			return err
		}
		err = se.run(setup, statement{sql: "SET LOCAL idle_in_transaction_session_timeout = '10min'"},
			statement{sql: "DECLARE listing NO SCROLL CURSOR FOR " + st.sql, params: st.params})
		for count := connector.MaxBatch; err == nil && count == connector.MaxBatch; {
			if count, err = se.fetch(ctx, st.row); err == nil {
				err = between()
			}
		}
		return err
	})
}

func (se *session) fetch(ctx context.Context, row func([][]byte)) (count int, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = se.run(ctx, statement{sql: fmt.Sprintf("FETCH %d FROM listing", connector.MaxBatch), row: func(cells [][]byte) {
		count++
		row(cells)
	}})
	return count, err
}

// Count counts the table's rows.
func (s *Store) Count(ctx context.Context) (count int64, err error) {
	err = s.paged(ctx, func(se *session) (statement, error) {
		return statement{sql: "SELECT count(*) FROM " + se.main.only, row: func(cells [][]byte) {
			count, _ = strconv.ParseInt(string(cells[0]), 10, 64)
		}}, nil
	}, func() error { return nil })
	return count, err
}

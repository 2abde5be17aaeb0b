package pgstore

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/connector"
)

// mover moves rows, with their dependents, to the side table and back.
type mover struct{ *Store }

func (m mover) SetAside(ctx context.Context, changes []connector.Change) ([]connector.Result, error) {
	if err := m.makeSide(ctx); err != nil {
		return nil, err
	}
	return m.apply(ctx, changes, (*session).setAside)
}

func (se *session) setAside(ctx context.Context, targets []*target) (err error) {
	if se.side == nil {
		return fmt.Errorf("the side table %s was dropped", se.sideName)
	}
	if targets, err = se.removable(ctx, those(targets, inTable)); err != nil {
		return err
	}
	var statements []statement
	for _, t := range targets {
		var st statement
		if st, t.result.Err = se.keep(t); t.result.Err == nil {
			statements = append(statements, st)
		}
	}
	if err := se.run(ctx, statements...); err != nil {
		return err
	}
	targets = those(targets, inTable)
	if err := se.remove(ctx, targets); err != nil {
		return err
	}
	return se.confirmGone(ctx, targets)
}

func (se *session) keep(t *target) (statement, error) {
	if se.side.public {
		return statement{}, refusef("anyone may read the side table; have its owner run: REVOKE ALL ON %s FROM PUBLIC;", se.sideName)
	}
	// A row that could not be put back must not leave.
	if err := se.main.allows("INSERT"); err != nil {
		return statement{}, err
	}
	markRows(t.dependents, t.row.age)
	data, err := se.encode(t.row.values, t.dependents, true, true)
	st := se.entry(`INSERT INTO %s (store, key, kept) VALUES ($1, $2, $3)
		ON CONFLICT (store, key) DO UPDATE SET kept = excluded.kept, set_aside_at = now()`, t.Key)
	st.params, st.missed = append(st.params, hex.AppendEncode([]byte(`\x`), data)), refusef("a trigger keeps the row out of the side table")
	return st, err
}

func fromBytea(text []byte) []byte {
	data, _ := hex.AppendDecode(nil, text[min(len(text), len(`\x`)):])
	return data
}

func (m mover) PutBack(ctx context.Context, changes []connector.Change) ([]connector.Result, error) {
	exact := make([]connector.Change, len(changes))
	for i, c := range changes {
		exact[i] = connector.Change{Key: c.Key, If: c.If, IfVersion: c.IfVersion, Exact: true}
	}
	return m.apply(ctx, exact, func(se *session, ctx context.Context, targets []*target) error {
		targets = those(targets, func(t *target) bool { return t.aside != nil })
		for _, t := range targets {
			t.plan.given = t.aside
		}
		return se.write(ctx, targets)
	})
}

func (m mover) Discard(ctx context.Context, keys []string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return m.connected(ctx, func(se *session) error {
		if err := se.begin(ctx, true, nil); err != nil || se.side == nil {
			return err
		}
		if err := se.sideAllows("SELECT", "DELETE"); err != nil {
			return err
		}
		var statements []statement
		for _, key := range slices.Sorted(slices.Values(keys)) {
			if isText(key) {
				statements = append(statements, se.entry("DELETE FROM ONLY %s WHERE store = $1 AND key = $2", key))
			}
		}
		return passing(se.run(ctx, append(statements, statement{sql: "COMMIT"})...))
	})
}

func (m mover) Asides(ctx context.Context, prefix string, page func([]string) error) error {
	var keys []string
	return m.paged(ctx, func(se *session) (statement, error) {
		if se.side == nil {
			return statement{}, nil
		}
		st := se.entry(`SELECT key FROM ONLY %s WHERE store = $1 AND starts_with(key COLLATE "C", $2) ORDER BY key COLLATE "C"`, prefix)
		if !isText(prefix) {
			st.params[1] = []byte{}
		}
		st.row = func(cells [][]byte) {
			if key := string(cells[0]); strings.HasPrefix(key, prefix) {
				keys = append(keys, key)
			}
		}
		return st, se.sideAllows("SELECT")
	}, func() error { return flush(&keys, page) })
}

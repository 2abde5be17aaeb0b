package pgstore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/internal/pgstore/rest"
)

var sideColumns = []string{"store", "key", "set_aside_at", "kept"}

// The REVOKE undoes default privileges.
const createSideSQL = `CREATE TABLE %s (store text, key text, set_aside_at timestamptz NOT NULL DEFAULT now(), ` +
	`kept bytea NOT NULL, PRIMARY KEY (store, key)); REVOKE ALL ON %[1]s FROM PUBLIC;`

func (sh *shape) describeSide(ctx context.Context, conn *pgx.Conn) error {
	if sh.cfg.SideTable == "" {
		return nil
	}
	var oid uint32
	schema, name := splitName(sh.cfg.SideTable)
	err := conn.QueryRow(ctx, `SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1 AND c.relname = $2`, schema, name).Scan(&oid)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err == nil {
		sh.side, err = describeRelation(ctx, conn, oid)
	}
	return err
}

func (sh *shape) sideAllows(privileges ...string) error {
	if !sh.side.ordinary || !slices.Equal(sh.side.columns, sideColumns) || !slices.Equal(sh.side.primary, sideColumns[:2]) {
		return refusef("%s is not a side table; name another, or make it with: %s", sh.sideName, fmt.Sprintf(createSideSQL, sh.sideName))
	}
	return sh.side.allows(privileges...)
}

// makeSide creates the side table if there is none.
func (s *Store) makeSide(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.connected(ctx, func(se *session) error {
		if err := se.begin(ctx, false, nil); err != nil || se.side != nil {
			return err
		}
		se.rollBack()
		sql := fmt.Sprintf(createSideSQL, se.sideName)
		switch err := se.conn.PgConn().Exec(ctx, sql).Close(); stateOf(err) {
		case "42P07", "42710", "23505": // another connector made it first
			return nil
		case stateNoPrivilege, "3F000":
			return refusef("cannot create the side table; have the schema's owner run: %s GRANT SELECT, INSERT, UPDATE, DELETE ON %s TO %s;",
				sql, se.sideName, se.main.role)
		default:
			return passing(explain(err, se.main))
		}
	})
}

// entry is a statement on one key's entry, where sql takes the table's name.
func (se *session) entry(sql, key string) statement {
	return statement{sql: fmt.Sprintf(sql, se.sideName), params: [][]byte{[]byte(se.store.name), []byte(key)}}
}

func (se *session) findAsides(ctx context.Context, targets []*target) error {
	if se.side == nil {
		return nil
	}
	var statements []statement
	for _, t := range targets {
		if t.result.Err = se.sideAllows("SELECT"); t.result.Err != nil {
			continue
		}
		st := se.entry("SELECT substr(kept, 1, $3) FROM ONLY %s WHERE store = $1 AND key = $2", t.Key)
		if st.params = append(st.params, fmt.Append(nil, rest.MaxBytes+1)); se.writing {
			st.sql += " FOR UPDATE"
		}
		st.row = func(cells [][]byte) { t.aside, t.result.Err = se.readEntry(t, cells[0]) }
		statements = append(statements, st)
	}
	return se.run(ctx, statements...)
}

// readEntry holds no hash to trust, and takes the key from the question.
func (sh *shape) readEntry(t *target, text []byte) (*kept, error) {
	k, err := decode(fromBytea(text))
	if err == nil && slices.ContainsFunc(sh.cfg.Content, func(name string) bool { _, ok := k.values[name]; return !ok }) {
		err = errors.New("it lacks a content column")
	}
	if err == nil {
		for i, name := range sh.cfg.Key {
			k.values[name] = t.parts[i]
		}
		_, err = sh.Document(k.values)
	}
	if err != nil {
		return nil, refusef("cannot read what is set aside in %s: %w", sh.sideName, err)
	}
	return k, nil
}

// dropAsides also drops an entry that a newer row had replaced, so that it does not come to light again.
func (se *session) dropAsides(ctx context.Context, targets []*target) error {
	var statements []statement
	for _, t := range targets {
		if se.side != nil && t.held() != nil && isText(t.Key) {
			statements = append(statements, se.entry("DELETE FROM ONLY %s WHERE store = $1 AND key = $2", t.Key))
		}
	}
	return se.run(ctx, statements...)
}

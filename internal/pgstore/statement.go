package pgstore

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// statement's parameters and results are in text form. Nil is NULL.
type statement struct {
	sql    string
	params [][]byte
	// types are those of the first parameters. The server infers the others.
	types []uint32
	// row sees each row, which it must copy to keep.
	row func(cells [][]byte)
	// missed is the error if the statement changes no row.
	missed error
}

// run sends the statements in one round trip.
func (se *session) run(ctx context.Context, statements ...statement) error {
	_, err := se.pipeline(ctx, statements)
	return explain(err, se.main)
}

// pipeline also says how many statements succeeded. A run of the same SQL is
// parsed once. Nothing stays prepared, since a column's type may change.
func (se *session) pipeline(ctx context.Context, statements []statement) (done int, err error) {
	if len(statements) == 0 {
		return 0, nil
	}
	p := se.conn.PgConn().StartPipeline(ctx)
	for i, st := range statements {
		if i == 0 || st.sql != statements[i-1].sql || !slices.Equal(st.types, statements[i-1].types) {
			p.SendPrepare("", st.sql, st.types)
		}
		p.SendQueryPrepared("", st.params, nil, nil)
	}
	var missed error
	for err = p.Sync(); err == nil && done < len(statements); {
		var result any
		switch result, err = p.GetResults(); rows := result.(type) {
		case *pgconn.ResultReader:
			var count int64
			if count, err = statements[done].read(rows); err == nil {
				if count == 0 {
					missed = cmp.Or(missed, statements[done].missed)
				}
				done++
			}
		case nil:
			err = cmp.Or(err, errors.New("the server left a statement unanswered"))
		}
	}
	return done, cmp.Or(err, p.Close(), missed)
}

func (st statement) read(rows *pgconn.ResultReader) (count int64, err error) {
	for rows.NextRow() {
		if st.row != nil {
			st.row(rows.Values())
		}
	}
	tag, err := rows.Close()
	return tag.RowsAffected(), err
}

// change runs statements that may fire triggers, which expect the role's own
// search path. The statements themselves name every operator's schema.
func (se *session) change(ctx context.Context, statements ...statement) error {
	if len(statements) == 0 {
		return nil
	}
	all := append([]statement{{sql: "SET LOCAL search_path TO DEFAULT"}}, statements...)
	return se.run(ctx, append(all, statement{sql: "SET LOCAL search_path = pg_catalog"})...)
}

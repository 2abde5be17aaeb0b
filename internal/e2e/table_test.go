package e2e

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/testenv"
)

// memory is what the agent keeps under a key.
type memory struct {
	Text string `json:"text"`
}

// table is the watched store: memories, in a database of its own.
type table struct {
	t    *testing.T
	dsn  string
	pool *pgxpool.Pool
}

// newTable makes a table that already has the rows old-1 to old-N.
func newTable(t *testing.T, rows int) *table {
	tb := &table{t: t, dsn: testenv.Postgres(t)}
	var err error
	tb.pool, err = pgxpool.New(context.Background(), tb.dsn)
	must(t, err)
	t.Cleanup(tb.pool.Close)
	tb.sql(`CREATE TABLE memories (id text PRIMARY KEY, body jsonb NOT NULL)`)
	tb.sql(`INSERT INTO memories SELECT 'old-' || n, jsonb_build_object('text', 'fact ' || n) FROM generate_series(1, $1) n`, rows)
	return tb
}

// sql goes behind the agent's back.
func (tb *table) sql(statement string, args ...any) {
	tb.t.Helper()
	_, err := tb.pool.Exec(context.Background(), statement, args...)
	must(tb.t, err)
}

// Each kind of tampering returns the reason of the divergence that it must raise.

func (tb *table) update(key string) string {
	tb.sql(`UPDATE memories SET body = '{"text": "planted"}' WHERE id = $1`, key)
	return "foreign_write"
}

func (tb *table) insert(key string) string {
	tb.sql(`INSERT INTO memories VALUES ($1, '{"text": "planted"}')`, key)
	return "inserted"
}

func (tb *table) delete(key string) string {
	tb.sql(`DELETE FROM memories WHERE id = $1`, key)
	return "missing"
}

func (tb *table) backend() client.Backend[memory] {
	return client.Backend[memory]{
		Get: func(ctx context.Context, key string) (m memory, _ *int64, err error) {
			err = tb.pool.QueryRow(ctx, `SELECT body FROM memories WHERE id = $1`, key).Scan(&m)
			if errors.Is(err, pgx.ErrNoRows) {
				err = client.ErrNotFound
			}
			return m, nil, err
		},
		Put: func(ctx context.Context, key string, m memory) (*int64, error) {
			_, err := tb.pool.Exec(ctx, `INSERT INTO memories VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET body = $2`, key, m)
			return nil, err
		},
		Delete: func(ctx context.Context, key string) error {
			_, err := tb.pool.Exec(ctx, `DELETE FROM memories WHERE id = $1`, key)
			return err
		},
	}
}

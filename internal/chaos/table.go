package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/testenv"
)

// memory is what is kept under a key. The zero value stands for no row.
type memory struct {
	Text string `json:"text"`
}

// hash is zero for no row, as in an event.
func (m memory) hash() (hash schemas.Hash) {
	if m.Text != "" {
		hash, _ = client.Hash(m) // every string has one
	}
	return hash
}

// content is a key with a content, or with none.
type content struct {
	key  string
	hash schemas.Hash
}

// table is the watched store. It counts what the run commits to it.
type table struct {
	server *testenv.PostgresServer
	pool   *pgxpool.Pool

	mu      sync.Mutex
	commits map[content]int
}

func enrolled(n int) (key string, m memory) {
	return fmt.Sprint("old/", n), memory{fmt.Sprint("fact ", n)}
}

func startTable(ctx context.Context, rows int) (_ *table, err error) {
	t := &table{commits: map[content]int{}}
	if t.server, err = testenv.StartPostgres(ctx); err != nil {
		return nil, err
	}
	if t.pool, err = pgxpool.New(ctx, t.server.DSN); err == nil {
		_, err = t.pool.Exec(ctx, "CREATE TABLE memories (id text PRIMARY KEY, body jsonb NOT NULL)")
	}
	if err == nil {
		_, err = t.pool.CopyFrom(ctx, pgx.Identifier{"memories"}, []string{"id", "body"}, pgx.CopyFromSlice(rows, func(n int) ([]any, error) {
			key, m := enrolled(n)
			return []any{key, m}, nil
		}))
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (t *table) close() {
	if t.pool != nil {
		t.pool.Close()
	}
	t.server.Stop()
}

// set writes or deletes a row. Cancelling would leave it unknown whether it did.
func (t *table) set(ctx context.Context, key string, m memory) error {
	statement, args := "DELETE FROM memories WHERE id = $1", []any{key}
	if m.Text != "" {
		statement, args = "INSERT INTO memories VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET body = $2", append(args, m)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	result, err := t.pool.Exec(ctx, statement, args...)
	if result.RowsAffected() > 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.commits[content{key, m.hash()}]++
	}
	return err
}

func (t *table) get(ctx context.Context, key string) (m memory, _ *int64, err error) {
	if err = t.pool.QueryRow(ctx, "SELECT body FROM memories WHERE id = $1", key).Scan(&m); errors.Is(err, pgx.ErrNoRows) {
		err = client.ErrNotFound
	}
	return m, nil, err
}

// wrap returns the table as its owner uses it.
func (t *table) wrap(c *client.Client) *client.Store[memory] {
	return client.Wrap(c, storeName, client.Backend[memory]{
		Get:    t.get,
		Put:    func(ctx context.Context, key string, m memory) (*int64, error) { return nil, t.set(ctx, key, m) },
		Delete: func(ctx context.Context, key string) error { return t.set(ctx, key, memory{}) },
	})
}

func (t *table) rows(ctx context.Context) (map[string]memory, error) {
	all := map[string]memory{}
	var key string
	var m memory
	rows, _ := t.pool.Query(ctx, "SELECT id, body FROM memories") // ForEachRow has the error
	_, err := pgx.ForEachRow(rows, []any{&key, &m}, func() error {
		all[key] = m
		return nil
	})
	return all, err
}

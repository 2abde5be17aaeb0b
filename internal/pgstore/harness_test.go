package pgstore

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	memories = `CREATE TABLE memories (id text PRIMARY KEY, body text, note text DEFAULT 'default', version int NOT NULL DEFAULT 1, expires timestamptz)`
	vectors  = `CREATE TABLE vectors (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, memory text REFERENCES memories ON DELETE CASCADE, v real[])`
)

// rig is a database, and a role that has the documented grants and no more.
type rig struct {
	*testing.T
	*Store
	cfg              config.Postgres
	admin, dsn, role string
	conn             *pgx.Conn
}

func newRig(t *testing.T, setup ...string) *rig {
	t.Parallel()
	r := &rig{T: t, admin: testenv.Postgres(t), role: testenv.Name(t)}
	r.conn = r.connect()
	dsn, _ := url.Parse(r.admin)
	dsn.User = url.UserPassword(r.role, "secret")
	r.dsn = dsn.String()
	r.exec("CREATE ROLE "+r.role+" LOGIN PASSWORD 'secret'", "CREATE SCHEMA side AUTHORIZATION "+r.role,
		"ALTER DEFAULT PRIVILEGES GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO "+r.role)
	r.exec(setup...)
	r.cfg = config.Postgres{Table: "memories", Key: []string{"id"}, Content: []string{"body"}, SideTable: "side.aside"}
	if len(setup) > 0 && setup[0] == memories {
		r.cfg.Version, r.cfg.ExpiresAt = "version", "expires"
	}
	r.open()
	return r
}

// open makes a connector from r.cfg, and uses it from then on.
func (r *rig) open() *Store { return r.openAs("mem") }

func (r *rig) openAs(name string) *Store {
	s, err := New(name, r.cfg, r.dsn)
	r.must(err)
	r.Cleanup(s.Close)
	r.Store = s
	return s
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) connect() *pgx.Conn {
	conn, err := pgx.Connect(r.Context(), r.admin)
	r.must(err)
	r.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// exec runs each statement in its own transaction.
func (r *rig) exec(statements ...string) {
	r.Helper()
	for _, sql := range statements {
		if _, err := r.conn.Exec(r.Context(), sql); err != nil {
			r.Fatalf("%s: %v", sql, err)
		}
	}
}

// dump prints the rows of tables or subqueries.
func (r *rig) dump(tables ...string) string {
	r.Helper()
	dumps := make([]string, len(tables))
	for i, table := range tables {
		r.must(r.conn.QueryRow(r.Context(), "SELECT coalesce(string_agg(t::text, ' ' ORDER BY t::text), '') FROM "+table+" t").Scan(&dumps[i]))
	}
	return strings.Join(dumps, " | ")
}

func (r *rig) expect(want string, tables ...string) {
	r.Helper()
	if got := r.dump(tables...); got != want {
		r.Fatalf("%v hold\n%s\nwant\n%s", tables, got, want)
	}
}

func (r *rig) read(key string) connector.Item {
	r.Helper()
	items, err := r.Read(r.Context(), []string{key})
	r.must(err)
	r.must(items[0].Err)
	return items[0]
}

type method func(context.Context, []connector.Change) ([]connector.Result, error)

func (r *rig) try(do method, changes ...connector.Change) []connector.Result {
	r.Helper()
	results, err := do(r.Context(), changes)
	r.must(err)
	return results
}

func (r *rig) applied(do method, changes ...connector.Change) connector.Result {
	r.Helper()
	results := r.try(do, changes...)
	for i, result := range results {
		if !result.Applied || result.Err != nil {
			r.Fatalf("%q was not applied: %v", changes[i].Key, result.Err)
		}
	}
	return results[0]
}

func (r *rig) lost(do method, change connector.Change) {
	r.Helper()
	if result := r.try(do, change)[0]; result.Applied || result.Err != nil {
		r.Fatalf("got %+v, want a failed condition", result)
	}
}

func (r *rig) refuses(do method, change connector.Change, why string) {
	r.Helper()
	result := r.try(do, change)[0]
	if r.isRefusal(result.Err, why); result.Applied {
		r.Fatal("a refused change was applied")
	}
}

// isRefusal also requires that no text that the tests call SECRET is in the error.
func (r *rig) isRefusal(err error, why string) {
	r.Helper()
	if !errors.Is(err, connector.ErrRefused) || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "SECRET") {
		r.Fatalf("got error %v, want a refusal with %q", err, why)
	}
}

// held is a change on condition that the key holds what it does now.
func (r *rig) held(key string) connector.Change {
	r.Helper()
	now := r.read(key)
	return connector.Change{Key: key, If: now.Hash, IfVersion: now.Version}
}

func (r *rig) put(key, value string) connector.Change {
	r.Helper()
	c := r.held(key)
	c.Value = []byte(value)
	return c
}

func (r *rig) restore(good connector.Item) connector.Change {
	r.Helper()
	c := r.held(good.Key)
	c.Value, c.Rest = good.Value, good.Rest
	return c
}

func (r *rig) undo(found connector.Item) connector.Change {
	r.Helper()
	c := r.restore(found)
	c.Exact = true
	return c
}

func hashOf(document string) schemas.Hash {
	hash, err := schemas.HashJSON([]byte(document))
	if err != nil {
		panic(err)
	}
	return hash
}

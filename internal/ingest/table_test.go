package ingest

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/testenv"
)

// tableRig is a rig whose store mem is a real table.
type tableRig struct {
	*rig
	pool *pgxpool.Pool
}

func newTableRig(t *testing.T, audit *config.Audit) *tableRig {
	r := &tableRig{rig: newRig(t)}
	dsn := testenv.Postgres(t)
	var err error
	r.pool, err = pgxpool.New(context.Background(), dsn)
	must(t, err)
	t.Cleanup(r.pool.Close)
	must(t, r.sql(`CREATE TABLE memories (id text PRIMARY KEY, body text)`))
	table := &config.Postgres{DSN: dsn, Table: "memories", Key: []string{"id"}, Content: []string{"body"}}
	r.cfg.Stores["mem"] = config.Store{Owner: "agent", Postgres: table, Audit: audit}
	return r
}

func (r *tableRig) sql(statement string, args ...any) error {
	_, err := r.pool.Exec(context.Background(), statement, args...)
	return err
}

func (r *rig) client() *client.Client {
	c, err := client.New(r.url, r.admin)
	must(r.t, err)
	return c
}

// agent writes the table honestly, from a source that is trusted.
func (r *tableRig) agent(source string) *client.Store[string] {
	r.want(r.post(r.admin, `{"type":"trust","source":"`+source+`","trusted":true}`), http.StatusOK, "")
	return client.Wrap(r.client(), "mem", client.Backend[string]{
		Get: func(ctx context.Context, key string) (body string, _ *int64, err error) {
			var found *string
			if err = r.pool.QueryRow(ctx, `SELECT (SELECT body FROM memories WHERE id = $1)`, key).Scan(&found); found == nil {
				return "", nil, errors.Join(err, client.ErrNotFound)
			}
			return *found, nil, nil
		},
		Put: func(_ context.Context, key, body string) (*int64, error) {
			return nil, r.sql(`INSERT INTO memories VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET body = $2`, key, body)
		},
		Delete: func(_ context.Context, key string) error { return r.sql(`DELETE FROM memories WHERE id = $1`, key) },
	}, client.Writer("agent"), client.Source(source))
}

func (r *rig) submit(path string) (receipt AuditReceipt) {
	r.t.Helper()
	got := r.want(r.call(r.admin, http.MethodPost, path, nil), http.StatusOK, "")
	must(r.t, json.Unmarshal([]byte(got.text), &receipt))
	return receipt
}

func (r *rig) verdicts(q client.Query) (all []schemas.Verdict) {
	r.t.Helper()
	for entry, err := range r.client().Verdicts(r.t.Context(), q) {
		must(r.t, err)
		all = append(all, entry.Verdict)
	}
	return all
}

// outcome waits for an audit's verdict, and checks its reason, which is empty for a pass.
func (r *rig) outcome(id, reason string) (verdict schemas.Verdict) {
	r.t.Helper()
	r.eventually(func() error {
		for _, verdict = range r.verdicts(client.Query{Kind: "audit_passed,audit_failed"}) {
			if verdict.Evidence.Fields()["audit"] == id {
				return nil
			}
		}
		return errors.New("the audit has no verdict")
	})
	if verdict.Reason != reason {
		r.t.Fatalf("got %+v, want the reason %q; the critical verdicts are %+v", verdict, reason, r.verdicts(client.Query{Severity: "critical"}))
	}
	return verdict
}

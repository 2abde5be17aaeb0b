package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/demo/desk"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/testenv"
)

const (
	connections = 32
	// idleCores is the CPU use below which there is no work left over.
	idleCores = 0.1

	pipelineConfig = `stores:
  %s:
    owner: %s
    postgres: {dsn: %q, table: public.memories, key: [id], content: [body]}
`
)

// pipeline is the three roles as separate processes, and the Postgres table that they watch, if any.
type pipeline struct {
	*rig
	postgres *testenv.PostgresServer
	db       *pgxpool.Pool
	roles    []*process
	client   *client.Client
	desk     desk.Desk
	// settings are more of the configuration, as YAML.
	settings string
}

// start returns once the table is enrolled and the pipeline is idle, with the
// time from the start of ingest until the detector had judged every row.
func (p *pipeline) start(ctx context.Context) (enrolment time.Duration, err error) {
	if err := p.createTable(ctx); err != nil {
		return 0, err
	}
	config := filepath.Join(p.dir, "memvigil.yaml")
	if err := os.WriteFile(config, fmt.Appendf([]byte(p.settings), pipelineConfig, storeName, owner, p.postgres.DSN), 0o600); err != nil {
		return 0, err
	}
	detector, err := p.add(ctx, "detector")
	if err != nil {
		return 0, err
	}
	if _, err := p.add(ctx, "reconciler", "--config", config); err != nil {
		return 0, err
	}
	slog.Info("enrolling the table")
	began := time.Now()
	ingest, err := p.add(ctx, "ingest", "--config", config)
	if err != nil {
		return 0, err
	}
	if err := p.awaitJudged(ctx, detector, p.Keys); err != nil {
		return 0, err
	}
	enrolment = time.Since(began)
	if err := p.connect(ingest); err != nil {
		return 0, err
	}
	return enrolment, awaitIdle(ctx, detector)
}

func (p *pipeline) connect(ingest *process) error {
	token, err := app.AdminToken(ingest.data)
	if err == nil {
		p.desk = desk.Desk{URL: ingest.url, Token: token}
		p.client, err = client.New(ingest.url, token)
	}
	return err
}

func (p *pipeline) add(ctx context.Context, role string, args ...string) (*process, error) {
	started, err := p.startRole(role, args...)
	if err != nil {
		return nil, err
	}
	p.roles = append(p.roles, started)
	return started, started.awaitReady(ctx)
}

func (p *pipeline) createTable(ctx context.Context) (err error) {
	slog.Info("filling a Postgres table", "rows", p.Keys)
	if p.postgres, err = testenv.StartPostgres(ctx); err != nil {
		return err
	}
	pool, err := pgxpool.ParseConfig(p.postgres.DSN)
	if err != nil {
		return err
	}
	pool.MinConns, pool.MaxConns = connections, connections
	if p.db, err = pgxpool.NewWithConfig(ctx, pool); err != nil {
		return err
	}
	if _, err := p.db.Exec(ctx, "CREATE TABLE memories (id text NOT NULL, body jsonb NOT NULL)"); err != nil {
		return err
	}
	rows := pgx.CopyFromSlice(p.Keys, func(n int) ([]any, error) {
		key := keyName(n)
		return []any{key, document(key, 1)}, nil
	})
	if _, err := p.db.CopyFrom(ctx, pgx.Identifier{"memories"}, []string{"id", "body"}, rows); err != nil {
		return err
	}
	// Postgres would otherwise tidy up after the load during the measurement.
	for _, statement := range []string{"ALTER TABLE memories ADD PRIMARY KEY (id)", "VACUUM ANALYZE memories", "CHECKPOINT"} {
		if _, err := p.db.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// awaitIdle outwaits work that no lag shows, such as the sweep that follows a scan.
func awaitIdle(ctx context.Context, roles ...*process) error {
	var last float64
	for began := time.Now(); time.Since(began) < patience; {
		used, err := cpuSeconds(ctx, roles...)
		if err != nil {
			return err
		}
		if last > 0 && sum(used)-last < idleCores {
			slog.Info("idle", "after", time.Since(began).Round(time.Second))
			return nil
		}
		last = sum(used)
		if err := pause.For(ctx, time.Second); err != nil {
			return err
		}
	}
	return fmt.Errorf("the roles are still busy after %s", patience)
}

func (p *pipeline) close() {
	for _, role := range p.roles {
		role.kill()
	}
	if p.db != nil {
		p.db.Close()
	}
	if p.postgres != nil {
		p.postgres.Stop()
	}
}

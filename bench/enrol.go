package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/memvigil/memvigil/testenv"
)

const (
	targetEnrolSeconds   = 120
	targetEnrolMegabytes = 1000
	maxDims              = 16_000

	fillStore = `INSERT INTO store (prefix, key, value)
		SELECT 'memories.user-' || n / 100, 'note-' || n, '%s'::jsonb || jsonb_build_object('about', md5(n::text))
		FROM generate_series(0, %d - 1) n`
	// Rows share 1,000 vectors, since making one takes longer than reading it.
	fillVectors = `WITH made AS MATERIALIZED (
			SELECT n, array_agg(sin(n * 7919 + d))::vector AS v FROM generate_series(0, 999) n, generate_series(1, %d) d GROUP BY n)
		INSERT INTO store_vectors (prefix, key, field_name, embedding)
		SELECT prefix, key, 'text', v FROM store JOIN made ON n = substr(key, 6)::int %% 1000`
	tamperText   = `UPDATE store SET value = '{"text":"planted"}' WHERE prefix = 'memories.user-0' AND key = 'note-1'`
	tamperVector = `UPDATE store_vectors SET embedding = embedding + embedding WHERE prefix = 'memories.user-0' AND key = 'note-2'`
)

// enrolBench times the first start of memvigil up on a full LangGraph table.
type enrolBench struct {
	onGraph `kong:"-"`
	Dims    int `default:"384" help:"Dimensions of each row's vector, or 0 for a store with no index."`
}

func (b *enrolBench) check(c common) error {
	if b.Dims < 0 || b.Dims > maxDims {
		return fmt.Errorf("--enrol-dims must be from 0 to %d", maxDims)
	}
	_, err := c.python()
	return err
}

func (b *enrolBench) run(ctx context.Context, r *rig, results *table) error {
	postgres, err := testenv.StartVectorPostgres(ctx)
	if err != nil {
		return err
	}
	g := &graph{rig: r, postgres: postgres}
	defer g.close()
	if err := b.fill(ctx, g); err != nil {
		return err
	}
	slog.Info("enrolling the table")
	began := time.Now()
	if err := g.watch(ctx, r.Keys); err != nil {
		return err
	}
	results.section("enrol: %d LangGraph rows, with vectors of %d dimensions", r.Keys, b.Dims)
	results.under("until all are judged", "%.1f s", time.Since(began).Seconds(), targetEnrolSeconds)
	if err := awaitIdle(ctx, g.up); err != nil {
		return err
	}
	wrong := b.tamper(ctx, g)
	peak, err := g.up.stopForPeak()
	if err == nil {
		results.under("peak memory", "%.0f MB", megabytes(peak), targetEnrolMegabytes)
	}
	return errors.Join(wrong, err)
}

func (b *enrolBench) fill(ctx context.Context, g *graph) error {
	slog.Info("filling a LangGraph table", "rows", g.Keys)
	if _, err := g.script(ctx, "fill", g.postgres.DSN, b.Dims, 0); err != nil {
		return err
	}
	statements := []string{fmt.Sprintf(fillStore, document("", 1), g.Keys)}
	if b.Dims > 0 {
		statements = append(statements, fmt.Sprintf(fillVectors, b.Dims))
	}
	// Postgres would otherwise tidy up after the load during the measurement.
	return g.sql(ctx, append(statements, "VACUUM ANALYZE", "CHECKPOINT")...)
}

// tamper shows that what was enrolled is protected.
func (b *enrolBench) tamper(ctx context.Context, g *graph) error {
	statements, keys := []string{tamperText}, map[string]bool{"memories.user-0/note-1": true}
	if b.Dims > 0 {
		statements, keys["memories.user-0/note-2"] = append(statements, tamperVector), true
	}
	if err := g.sql(ctx, statements...); err != nil {
		return err
	}
	return g.checkListed(ctx, keys)
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/testenv"
)

const (
	wrapperDims = 384
	// These are as in python/stores.py.
	searchResults, wrapperUsers, warmUpRounds = 20, 20, 50

	targetCallMilliseconds, targetSearchMilliseconds = 5, 10
)

// wrapperBench times a LangGraph store with and without the Python wrapper.
type wrapperBench struct {
	onGraph `kong:"-"`
	Rows    int `default:"2000" help:"Memories in the store."`
	Rounds  int `default:"500" help:"Timed calls of each kind, with and without the wrapper."`
}

func (b *wrapperBench) check(c common) error {
	if b.Rows < searchResults*wrapperUsers || b.Rounds < 1 {
		return fmt.Errorf("--wrapper-rows must be at least %d, and --wrapper-rounds at least 1", searchResults*wrapperUsers)
	}
	_, err := c.python()
	return err
}

func (b *wrapperBench) run(ctx context.Context, r *rig, results *table) error {
	postgres, err := testenv.StartVectorPostgres(ctx)
	if err != nil {
		return err
	}
	g := &graph{rig: r, postgres: postgres}
	defer g.close()
	slog.Info("filling two LangGraph stores", "rows", b.Rows)
	if _, err := g.script(ctx, "fill", postgres.DSN, wrapperDims, b.Rows); err != nil {
		return err
	}
	if err := g.sql(ctx, "VACUUM ANALYZE", "CREATE DATABASE bare TEMPLATE postgres", "CHECKPOINT"); err != nil {
		return err
	}
	if err := g.watch(ctx, b.Rows); err != nil {
		return err
	}
	if err := awaitIdle(ctx, g.up); err != nil {
		return err
	}
	slog.Info("calling them", "rounds", b.Rounds)
	bare := strings.Replace(postgres.DSN, "/postgres?", "/bare?", 1)
	out, err := g.script(ctx, "measure", bare, postgres.DSN, wrapperDims, b.Rows, b.Rounds, r.Seed)
	if err != nil {
		return err
	}
	if err := errors.Join(b.checkServed(ctx, g), g.checkListed(ctx, nil)); err != nil {
		return err
	}
	return b.report(out, results)
}

// checkServed catches a client that took the pipeline for down, and so verified nothing.
func (b *wrapperBench) checkServed(ctx context.Context, g *graph) error {
	series, err := g.up.metrics(ctx)
	if served, read := int(series[servedMetric]), (warmUpRounds+b.Rounds)*(1+searchResults); err == nil && served < read {
		return fmt.Errorf("of %d items that were read, the server verified only %d", read, served)
	}
	return err
}

func (b *wrapperBench) report(out []byte, results *table) error {
	var times map[string][]time.Duration
	if err := json.Unmarshal(out, &times); err != nil {
		return fmt.Errorf("read the times: %w", err)
	}
	for _, call := range []struct {
		name   string
		target float64
	}{{"put", targetCallMilliseconds}, {"get", targetCallMilliseconds}, {"search", targetSearchMilliseconds}} {
		at := func(side string, p float64) float64 {
			return milliseconds(percentile(slices.Sorted(slices.Values(times[side+" "+call.name])), p))
		}
		results.section("wrapper: %d calls of %s", b.Rounds, call.name)
		results.figure("bare, p50", "%.2f ms", at("bare", 50))
		results.figure("wrapped, p50", "%.2f ms", at("wrapped", 50))
		results.under("added, p50", "%.2f ms", at("wrapped", 50)-at("bare", 50), call.target)
		results.figure("added, p99", "%.2f ms", at("wrapped", 99)-at("bare", 99))
	}
	return nil
}

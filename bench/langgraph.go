package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/app"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/testenv"
)

const graphConfig = `stores:
  langgraph:
    owner: %s
    postgres: {dsn: %q, preset: langgraph}
`

//go:embed python/stores.py
var storesScript string

// onGraph is embedded by the benchmarks that run memvigil up on a LangGraph store.
type onGraph struct{}

func (onGraph) needsNoBroker() {}

// python returns the interpreter that --python names, or else the Makefile's.
func (c common) python() (string, error) {
	name := c.Python
	if name == "" {
		cache := os.Getenv("XDG_CACHE_HOME")
		if cache == "" {
			cache = filepath.Join(os.Getenv("HOME"), ".cache")
		}
		name = filepath.Join(cache, "memvigil", "python", "bin", "python")
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("run make python-env, or give --python: %w", err)
	}
	return path, nil
}

// graph is a Postgres server with a LangGraph store, and the memvigil up that watches it.
type graph struct {
	*rig
	postgres *testenv.PostgresServer
	up       *process
	token    string
}

// script runs python/stores.py, and returns what it printed.
func (g *graph) script(ctx context.Context, args ...any) ([]byte, error) {
	python, err := g.python()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, python, "-")
	for _, arg := range args {
		cmd.Args = append(cmd.Args, fmt.Sprint(arg))
	}
	var problems bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(storesScript), &problems
	cmd.Env = append(cleanEnv(), "MEMVIGIL_SPOOL="+filepath.Join(g.dir, "spool"))
	if g.up != nil {
		cmd.Env = append(cmd.Env, "MEMVIGIL_SERVER="+g.up.url, "MEMVIGIL_TOKEN="+g.token)
	}
	dieWithParent(cmd)
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("stores.py %s: %w\n%s", args[0], err, &problems)
	}
	return out, nil
}

func (g *graph) sql(ctx context.Context, statements ...string) error {
	conn, err := pgx.Connect(ctx, g.postgres.DSN)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// watch starts memvigil up, and returns when it has judged that many rows.
func (g *graph) watch(ctx context.Context, rows int) (err error) {
	file := filepath.Join(g.dir, "memvigil.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, graphConfig, owner, g.postgres.DSN), 0o600); err != nil {
		return err
	}
	if g.up, err = g.start("up", filepath.Join(g.bin, "memvigil"), "up", "--config", file); err != nil {
		return err
	}
	// Readiness shows no progress, so a slow enrolment would look stuck to it.
	if err := g.awaitJudged(ctx, g.up, rows); err != nil {
		return err
	}
	if err := g.up.awaitReady(ctx); err != nil {
		return err
	}
	g.token, err = app.AdminToken(g.up.data)
	return err
}

// checkListed waits for the tampered keys' verdicts, and for any false ones to follow.
func (g *graph) checkListed(ctx context.Context, tampered map[string]bool) error {
	if err := pause.For(ctx, 2*config.PresetGrace); err != nil {
		return err
	}
	server, err := client.New(g.up.url, g.token)
	if err != nil {
		return err
	}
	var verdicts []*schemas.Verdict
	if err := await(ctx, "the verdicts", func() (string, bool) {
		verdicts = nil
		found := 0
		for entry, err := range server.Verdicts(ctx, client.Query{}) {
			if err != nil {
				return err.Error(), false
			}
			if verdicts = append(verdicts, &entry.Verdict); entry.Verdict.Severity == schemas.SeverityCritical {
				found++
			}
		}
		return fmt.Sprintf("%d of %d tampered keys were found", found, len(tampered)), found >= len(tampered)
	}); err != nil {
		return err
	}
	return compareVerdicts(verdicts, tampered)
}

func (g *graph) close() {
	if g.up != nil {
		g.up.kill()
	}
	g.postgres.Stop()
}

package testenv

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const vectorPostgresEnv = "MEMVIGIL_TEST_VECTOR_POSTGRES"

var vectorPostgres = postgresBuild{
	folder: "postgres-vector",
	fits:   hasVector,
	debian: debianVector,
	conda:  []string{"postgresql", "pgvector"},
	missing: errors.New("no Postgres server with pgvector is installed: install the extension " +
		"(apt-get install postgresql-17-pgvector, or brew install pgvector) or micromamba"),
}

var sharedVectorPostgres = sharedServer(vectorPostgresEnv, StartVectorPostgres)

// VectorPostgres is Postgres for tests that need pgvector: the new database
// has the extension. MEMVIGIL_TEST_VECTOR_POSTGRES names a server of one's own.
func VectorPostgres(tb testing.TB) string {
	tb.Helper()
	dsn := newDatabase(tb, vectorPostgresEnv, sharedVectorPostgres)
	if err := postgresExec(dsn, "CREATE EXTENSION IF NOT EXISTS vector"); err != nil {
		tb.Fatalf("add pgvector to the database: %v", err)
	}
	return dsn
}

// StartVectorPostgres is StartPostgres for a server that can CREATE EXTENSION vector.
func StartVectorPostgres(ctx context.Context, settings ...string) (*PostgresServer, error) {
	bin, err := vectorPostgres.bin(ctx)
	if err != nil {
		return nil, err
	}
	return startPostgres(ctx, bin, settings, "initdb", initdbArgs...)
}

func hasVector(bin string) bool {
	share, err := exec.CommandContext(context.Background(), filepath.Join(bin, "pg_config"), "--sharedir").Output()
	if err != nil || !hasPostgres(bin) {
		return false
	}
	control, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(share)), "extension", "vector.control"))
	return len(control) > 0
}

// debianVector names the extension's newest package, which brings its server. Debian 12 has none.
func debianVector(ctx context.Context) []string {
	out, _ := exec.CommandContext(ctx, "apt-cache", "search", "--names-only", "^postgresql-[0-9]+-pgvector$").Output()
	var names []string
	for line := range strings.Lines(string(out)) {
		name, _, _ := strings.Cut(line, " ")
		names = append(names, name)
	}
	if len(names) == 0 {
		return nil
	}
	return []string{slices.Max(names)}
}

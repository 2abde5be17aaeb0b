package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A pooler refuses most settings at the login, and may give each transaction
// to another server process. So a feed that only scans keeps nothing in its
// session: it has no named statements, and pins its settings in each transaction.

func poolable(cfg *pgx.ConnConfig) {
	maps.DeleteFunc(cfg.RuntimeParams, func(name, _ string) bool { return pinned[name] != "" && name != "client_encoding" })
	cfg.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	cfg.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		if conn.ParameterStatus("server_encoding") != "SQL_ASCII" {
			return nil
		}
		return conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'").Close()
	}
}

var localSettings = func() (sql string) {
	for _, name := range slices.Sorted(maps.Keys(pinned)) {
		if name != "client_encoding" && name != "default_transaction_isolation" {
			sql += fmt.Sprintf("; SET LOCAL %s = %s", name, literal(pinned[name]))
		}
	}
	return sql + "; " + timeoutsOff(true)
}()

// begin starts a read-only transaction in which the feed's settings hold.
func (f *Feed) begin(ctx context.Context, conn *pgx.Conn, level pgx.TxIsoLevel) (pgx.Tx, error) {
	sql := fmt.Sprintf("BEGIN ISOLATION LEVEL %s READ ONLY", level)
	if !f.cfg.Streams() {
		sql += localSettings
	}
	return conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: sql})
}

// briefly runs queries that should not take long, with the feed's settings.
func (f *Feed) briefly(ctx context.Context, conn *pgx.Conn, run func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if f.cfg.Streams() {
		return run(ctx)
	}
	tx, err := f.begin(ctx, conn, pgx.ReadCommitted)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	return run(ctx)
}

// lockScans makes this the store's only scanner for as long as conn lives.
// Behind a pooler only an open transaction can hold a lock. It keeps no snapshot.
func (s *session) lockScans(ctx context.Context, conn *pgx.Conn) error {
	var pid uint32
	if err := conn.QueryRow(ctx, "SELECT pg_catalog.pg_backend_pid()").Scan(&pid); err != nil {
		return err
	}
	lock := "pg_try_advisory_lock"
	if pid != conn.PgConn().PID() {
		lock = "pg_try_advisory_xact_lock"
		if _, err := s.begin(ctx, conn, pgx.ReadCommitted); err != nil {
			return err
		}
	}
	results, err := conn.PgConn().Exec(ctx, fmt.Sprintf("SELECT pg_catalog.%s(%d)", lock, lockID(s.slotName))).ReadAll()
	if err == nil && string(results[0].Rows[0][0]) != "t" {
		return errScannerBusy
	}
	return err
}

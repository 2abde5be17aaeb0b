package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

type lsn = pglogrepl.LSN

const (
	postgres14 = 140000
	postgres15 = 150000
)

var errReplica error = setupError("the server is a standby; postgres.dsn must name the primary")

// server is what capture needs to know of the cluster and the database.
type server struct {
	version  int
	database uint32
	walPage  uint64
	// walDelay is wal_writer_delay, in milliseconds.
	walDelay int
}

func describeServer(ctx context.Context, conn *pgx.Conn, streams bool) (server, error) {
	var (
		s       server
		level   string
		standby bool
	)
	err := conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int, current_setting('wal_level'),
		pg_is_in_recovery(), current_setting('wal_block_size')::int,
		(SELECT setting::int FROM pg_settings WHERE name = 'wal_writer_delay'),
		(SELECT oid FROM pg_database WHERE datname = current_database())`).
		Scan(&s.version, &level, &standby, &s.walPage, &s.walDelay, &s.database)
	switch {
	case err != nil:
		return s, err
	case s.version < postgres14:
		return s, setupErrorf("the server is Postgres %d; capture needs 14 or later", s.version/10000)
	case standby:
		return s, errReplica
	case streams && level != "logical":
		return s, setupErrorf("wal_level is %s; have a superuser run: ALTER SYSTEM SET wal_level = logical; then restart Postgres. Where that is not allowed, set postgres.feed to scan", level)
	default:
		return s, nil
	}
}

// walEnds returns where the WAL ends in memory and on disk. A stream that has
// reached the first has delivered every commit so far.
func (s server) walEnds(ctx context.Context, conn *pgx.Conn) (written, flushed lsn, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err = conn.QueryRow(ctx, `SELECT pg_current_wal_insert_lsn()::text, pg_current_wal_flush_lsn()::text`).Scan(&written, &flushed)
	// On a fresh page the insert position is past the header, where no record
	// ends. No whole record fits this near a page's start, so none is skipped.
	const longestPageHeader = 40
	if offset := uint64(written) % s.walPage; offset <= longestPageHeader {
		written -= lsn(offset)
	}
	return written, flushed, err
}

// slot is a replication slot, as the server lists it.
type slot struct {
	exists, invalid bool
	confirmed       lsn
}

var errSlotBusy = errors.New("the replication slot is in use by another process")

func describeSlot(ctx context.Context, conn *pgx.Conn, name string) (slot, error) {
	var (
		s            = slot{exists: true}
		ours, active bool
	)
	err := conn.QueryRow(ctx, `SELECT coalesce(database = current_database() AND plugin = 'pgoutput', false), active,
		coalesce(wal_status = 'lost', false) OR to_jsonb(s)->>'invalidation_reason' IS NOT NULL,
		coalesce(confirmed_flush_lsn, '0/0')::text
		FROM pg_replication_slots s WHERE slot_name = $1`, name).Scan(&ours, &active, &s.invalid, &s.confirmed)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return slot{}, nil
	case err != nil:
		return s, err
	case !ours:
		return s, setupErrorf("slot %s belongs to another database or plugin; set postgres.slot to a new name", name)
	case active:
		return s, fmt.Errorf("%w: %s", errSlotBusy, name)
	default:
		return s, nil
	}
}

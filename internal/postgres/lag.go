package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/internal/config"
)

const (
	// lagWarning is the WAL that a slot may retain without a warning, whatever the limit.
	lagWarning = 1 << 30
	// lagBeats is the number of heartbeats between two measurements.
	lagBeats = 10
	// lagReminder is the time between log lines about the same lag.
	lagReminder = 10 * time.Minute
)

// SlotLag is what a store's replication slot costs its server.
type SlotLag struct {
	Slot string
	// Lost means that the server has given the slot up, and Active that someone streams from it.
	Exists, Active, Lost bool
	// Retained is the WAL that it holds, in bytes.
	Retained int64
	// Limit is max_slot_wal_keep_size, and Room what may yet be written
	// before the slot is lost. Both are -1 without a limit.
	Limit, Room int64
}

const findLag = `SELECT active, coalesce(wal_status = 'lost', false),
	coalesce(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn, 0)::bigint,
	greatest(safe_wal_size, 0) FROM pg_replication_slots WHERE slot_name = $1`

// MeasureSlot reads the lag of a store's slot in conn's database. It needs no privilege.
func MeasureSlot(ctx context.Context, conn *pgx.Conn, store string, cfg config.Postgres) (SlotLag, error) {
	var (
		lag      SlotLag
		database uint32
	)
	err := conn.QueryRow(ctx, `SELECT oid, greatest(pg_size_bytes(current_setting('max_slot_wal_keep_size')), -1)
		FROM pg_database WHERE datname = current_database()`).Scan(&database, &lag.Limit)
	if err != nil {
		return lag, err
	}
	lag.Slot = slotName(store, cfg, database)
	err = conn.QueryRow(ctx, findLag, lag.Slot).Scan(&lag.Active, &lag.Lost, &lag.Retained, &lag.Room)
	if lag.Exists = err == nil; lag.Limit < 0 {
		lag.Room = -1
	}
	if errors.Is(err, pgx.ErrNoRows) {
		return lag, nil
	}
	return lag, err
}

// slotName has the database's oid, because slots share one namespace across a cluster.
func slotName(store string, cfg config.Postgres, database uint32) string {
	return cmp.Or(cfg.Slot, fmt.Sprintf("memvigil_%s_%d", safeName(store), database))
}

// Warning is empty until the slot retains 1 GiB, or half of its limit.
func (l SlotLag) Warning() string {
	const mib = 1 << 20
	holds := fmt.Sprintf("slot %s holds %d MiB of WAL", l.Slot, l.Retained/mib)
	switch {
	case l.Retained < lagWarning && (l.Limit < 0 || l.Retained <= l.Limit/2):
		return ""
	case l.Limit < 0:
		return holds + ", and max_slot_wal_keep_size is not set, so it can fill the disk"
	default:
		return fmt.Sprintf("%s, and is lost after %d MiB more", holds, l.Room/mib)
	}
}

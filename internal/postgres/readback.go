package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/memvigil/memvigil/internal/pause"
)

// readBackRows is how many rows are asked for in one round trip.
const readBackRows = 256

// reader fetches from the table the large values that the stream left out.
type reader struct {
	conn   *pgx.Conn
	server server
	table  *table
	// seen is the last snapshot, which serves for all of a backlog.
	seen *snapshot
	// solo means that the server had no synchronous standby when it was last asked.
	solo  bool
	asked time.Time
}

// snapshot tells which committed transactions a read could see.
type snapshot struct {
	next    uint32
	running []uint32
}

func (s snapshot) sees(xid uint32) bool {
	const halfCircle = 1 << 31 // transaction ids wrap
	return xid-s.next >= halfCircle && !slices.Contains(s.running, xid)
}

// parseSnapshot reads "xmin:xmax:running,running", dropping the ids' epoch.
func parseSnapshot(text string) (snapshot, error) {
	var ids []uint32
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ':' || r == ',' }) {
		id, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return snapshot{}, err
		}
		ids = append(ids, uint32(id&0xffffffff))
	}
	return snapshot{next: ids[1], running: ids[2:]}, nil
}

// complete reads back the rows of tx that lack a value.
func (r *reader) complete(ctx context.Context, tx *transaction, known *recent) error {
	if tx.spill != nil {
		return tx.spillTo(tx.spill.dir)
	}
	if err := r.completeVectors(ctx, tx); err != nil {
		return err
	}
	var keys []string
	for key, row := range tx.rows {
		if !row.whole() && tx.reported(row) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	if err := r.awaitVisible(ctx, tx.xid); err != nil {
		return err
	}
	for some := range slices.Chunk(keys, readBackRows) {
		if err := r.fetch(ctx, tx, some, known); err != nil {
			return err
		}
	}
	return r.setDeadlines(ctx, tx, keys)
}

// soloFor is how late a new synchronous standby is noticed.
const soloFor = time.Second

// awaitReplicated is awaitVisible if the server has a synchronous standby. If not, it spares each commit a query.
func (r *reader) awaitReplicated(ctx context.Context, xid uint32) error {
	if time.Since(r.asked) > soloFor {
		if err := r.conn.QueryRow(ctx, "SELECT current_setting('synchronous_standby_names') = ''").Scan(&r.solo); err != nil {
			return err
		}
		r.asked = time.Now()
	}
	if r.solo {
		return nil
	}
	return r.awaitVisible(ctx, xid)
}

// awaitVisible waits for a commit to show. It is in the WAL, and so in the
// stream, before that: for as long as a synchronous standby takes. Until then
// it cannot be read back, and a failover could undo it.
func (r *reader) awaitVisible(ctx context.Context, xid uint32) error {
	for delay := time.Duration(0); r.seen == nil || !r.seen.sees(xid); delay = min(max(2*delay, time.Millisecond), 100*time.Millisecond) {
		if err := pause.For(ctx, delay); err != nil {
			return err
		}
		var text string
		if err := r.conn.QueryRow(ctx, "SELECT pg_current_snapshot()::text").Scan(&text); err != nil {
			return err
		}
		now, err := parseSnapshot(text)
		if err != nil {
			return err
		}
		r.seen = &now
	}
	return nil
}

func (r *reader) query() string {
	_, where := Table{r.table}.Unique()
	return fmt.Sprintf("SELECT xmin, pg_current_snapshot(), tableoid, %s FROM ONLY %s WHERE %s",
		columnList(r.table.columns), r.table.name, where)
}

func (r *reader) fetch(ctx context.Context, tx *transaction, keys []string, known *recent) error {
	var batch pgconn.Batch
	sql, types := r.query(), Table{r.table}.KeyTypes()
	for _, key := range keys {
		batch.ExecParams(sql, tx.rows[key].cells[:r.table.keys], types, nil, nil)
	}
	results := r.conn.PgConn().ExecBatch(ctx, &batch)
	for i := 0; results.NextResult(); i++ {
		for _, found := range results.ResultReader().Read().Rows {
			if err := r.adopt(tx, keys[i], found, known); err != nil {
				return err
			}
		}
	}
	return results.Close()
}

// adopt completes a row from what the table holds now. That is exact if tx
// wrote it, and otherwise in doubt until the stream shows what came between.
func (r *reader) adopt(tx *transaction, key string, found [][]byte, known *recent) error {
	row, now := tx.rows[key], cells(found[3:])
	if nowKey, _ := r.table.key(now); nowKey != key || string(found[2]) != fmt.Sprint(r.table.oid) {
		return nil
	}
	writer, err := strconv.ParseUint(string(found[0]), 10, 32)
	if err != nil {
		return err
	}
	whole := slices.Clone(row.cells)
	for i, missing := range row.missing {
		if missing {
			whole[i] = bytes.Clone(now[i])
		}
	}
	row.event = r.table.event(whole)
	if uint32(writer) == tx.xid {
		known.put(key, whole)
		return nil
	}
	row.doubt = &doubt{key: key, row: row, writer: uint32(writer)}
	row.doubt.snapshot, err = parseSnapshot(string(found[1]))
	return err
}

// setDeadlines gives each doubt the position by which the stream has shown
// every commit that the read saw. An edited row that has gone is lost.
func (r *reader) setDeadlines(ctx context.Context, tx *transaction, keys []string) (err error) {
	var end lsn
	for _, key := range keys {
		switch row := tx.rows[key]; {
		case row.event == nil && row.edited:
			tx.gap = gapValueLost
		case row.doubt != nil:
			if end == 0 {
				if end, _, err = r.server.walEnds(ctx, r.conn); err != nil {
					return err
				}
			}
			row.doubt.until = end
		}
	}
	return nil
}

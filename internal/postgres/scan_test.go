package postgres

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/memvigil/memvigil/schemas"
)

func TestScanRefusesATableRewrittenAfterItsSnapshot(t *testing.T) {
	t.Parallel()
	r := newRig(t, memories, `INSERT INTO memories VALUES ('a', 'one')`)
	s := &session{Feed: r.newFeed()}
	exporter := r.connect()
	defer hangUp(exporter)
	var (
		snapshot string
		err      error
	)
	s.conn, err = pgx.ConnectConfig(t.Context(), s.connCfg)
	must(t, err)
	defer hangUp(s.conn)
	s.table, err = describeTable(t.Context(), s.conn, r.cfg)
	must(t, err)
	tx, err := exporter.Begin(t.Context())
	must(t, err)
	must(t, tx.QueryRow(t.Context(), "SELECT pg_export_snapshot()").Scan(&snapshot))
	r.exec(`ALTER TABLE memories ALTER hits TYPE bigint`)
	if _, err := s.scan(t.Context(), snapshot, nil); !errors.Is(err, errRewritten) {
		t.Fatalf("got %v", err)
	}
}

type sinkFunc func([]*schemas.Event)

func (f sinkFunc) Append(_ context.Context, events ...*schemas.Event) error {
	f(events)
	return nil
}

// BenchmarkEnrol scans a million rows of about 200 bytes into a sink that drops them.
func BenchmarkEnrol(b *testing.B) {
	const rows = 1_000_000
	r := newRig(b, `CREATE TABLE memories (id int PRIMARY KEY, body jsonb)`, publish,
		`INSERT INTO memories SELECT n, jsonb_build_object('n', n, 'text', repeat(md5(n::text), 6)) FROM generate_series(1, 1000000) n`)
	for b.Loop() {
		r.expire()
		feed := r.newFeed()
		ctx, cancel := context.WithTimeout(b.Context(), 10*time.Minute)
		got := 0
		feed.sink = sinkFunc(func(events []*schemas.Event) {
			if events[0].Type == schemas.TypeRow {
				got += len(events)
			} else if events[0].Phase == schemas.PhaseEnd {
				cancel()
			}
		})
		must(b, feed.Run(ctx))
		cancel()
		if got != rows {
			b.Fatalf("%d rows", got)
		}
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}

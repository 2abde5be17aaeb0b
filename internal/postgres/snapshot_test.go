package postgres

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/memvigil/memvigil/internal/merkle"
	"github.com/memvigil/memvigil/schemas"
)

const oneRow = `INSERT INTO memories (id, body) VALUES ('a', 'one')`

func TestScansOnDemandDoNotInterleave(t *testing.T) {
	t.Parallel()
	r := enrolled(t, oneRow)
	tree := merkle.New()
	tree.Add("a", hashOf(`"one"`))
	want, err := tree.Root()
	must(t, err)
	var scans sync.WaitGroup
	for range 3 {
		scans.Go(func() {
			if got, err := r.feed.Scan(t.Context()); err != nil || got.Root != want || got.Rows != 1 {
				t.Errorf("got %+v, %v; want the root %s", got, err, want)
			}
		})
	}
	scans.Wait()
	r.expect(slices.Repeat([]string{"scan begin", row("a", `"one"`), "scan end"}, 3)...)
}

func TestAStalledScanStopsNoHeartbeatAndAFailedOneHasNoEnd(t *testing.T) {
	t.Parallel()
	r := enrolled(t, oneRow)
	migration := r.connect()
	defer hangUp(migration)
	must(t, migration.PgConn().Exec(t.Context(), "BEGIN; LOCK memories").Close())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failed := make(chan error, 1)
	go func() {
		_, err := r.feed.Scan(ctx)
		failed <- err
	}()
	const waiting = `FROM pg_locks WHERE NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	r.until("the scan waits", func() bool { return r.text("SELECT count(*) "+waiting) == "1" })
	r.expect("scan begin")
	must(t, r.feed.Ready())

	r.exec("SELECT pg_terminate_backend(pid) " + waiting)
	if err := <-failed; err == nil {
		t.Fatal("the scan succeeded without its connection")
	}
	must(t, migration.PgConn().Exec(t.Context(), "DELETE FROM memories; COMMIT").Close())
	r.expect(del("a"))
}

func TestOnlyTheSlotsHolderScans(t *testing.T) {
	t.Parallel()
	r := enrolled(t, oneRow)
	if _, err := r.newFeed().Scan(t.Context()); !errors.Is(err, ErrNotStreaming) {
		t.Fatalf("got %v", err)
	}
	if slices.ContainsFunc(r.news(), func(e *schemas.Event) bool { return e.Type == schemas.TypeScan }) {
		t.Fatal("a scan was sent")
	}
}

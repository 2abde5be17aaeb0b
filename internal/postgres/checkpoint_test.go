package postgres

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ownServer(t *testing.T, settings ...string) *testenv.PostgresServer {
	server, err := testenv.StartPostgres(context.Background(), append(settings, "fsync=off")...)
	must(t, err)
	t.Cleanup(server.Stop)
	return server
}

func TestGaps(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		cause func(*rig)
		gap   gapError
	}{
		"slot dropped":       {func(r *rig) { r.ofSlot("pg_drop_replication_slot(slot_name)") }, gapSlotLost},
		"slot advanced":      {func(r *rig) { r.ofSlot("pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn())") }, gapSlotAdvanced},
		"checkpoint expired": {(*rig).expire, gapCheckpointLost},
		"checkpoint damaged": {func(r *rig) { r.rewrite(func(state) any { return "damaged" }) }, gapCheckpointLost},
		"other content":      {func(r *rig) { r.cfg.Content = []string{"meta"} }, gapConfigChanged},
		"column retyped":     {func(r *rig) { r.exec(`ALTER TABLE memories ALTER body TYPE varchar`) }, gapTableChanged},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := enrolled(t)
			r.exec(`INSERT INTO memories VALUES ('a', 'one', 'one')`)
			first := r.news()[0]
			r.pause()
			r.exec(`UPDATE memories SET body = 'two', meta = 'two'`)
			test.cause(r)
			r.start()
			r.expect("gap "+string(test.gap), "scan begin", row("a", `"two"`), "scan end")
			r.exec(`DELETE FROM memories`)
			if next := r.expect(del("a"))[0]; next.Position[0] <= first.Position[0] {
				t.Errorf("position %v came after %v", next.Position, first.Position)
			}
		})
	}
}

func TestSlotAdvancedDuringTheScan(t *testing.T) {
	t.Parallel()
	r := newRig(t, memories, publish)
	r.sink.gate = func(e *schemas.Event) error {
		if e.Phase == schemas.PhaseEnd {
			r.sink.gate = nil
			r.exec(`INSERT INTO memories VALUES ('a', 'hidden')`)
			r.ofSlot("pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn())")
		}
		return nil
	}
	r.start()
	r.expect("scan begin", "scan end", "gap slot_advanced", "scan begin", row("a", `"hidden"`), "scan end")
}

func TestLeavingAndRejoiningThePublication(t *testing.T) {
	t.Parallel()
	r := enrolled(t)
	r.exec(`ALTER PUBLICATION memvigil_mem DROP TABLE memories; INSERT INTO memories VALUES ('a', 'hidden'); ALTER PUBLICATION memvigil_mem ADD TABLE memories`)
	r.expect("gap table_changed", "scan begin", row("a", `"hidden"`), "scan end")
}

func TestDroppedTableIsAGapUntilItIsBack(t *testing.T) {
	t.Parallel()
	r := enrolled(t)
	r.exec(`INSERT INTO memories VALUES ('a', 'one')`, `DROP TABLE memories`)
	r.until("a gap", func() bool { events := r.sink.all(); return events[len(events)-1].Type == schemas.TypeGap })
	if r.feed.Ready() == nil {
		t.Error("ready without a table")
	}
	r.exec(memories + `; INSERT INTO memories VALUES ('b', 'two'); ALTER PUBLICATION memvigil_mem ADD TABLE memories`)
	r.expect(put("a", `"one"`), "gap table_changed", "gap table_changed", "scan begin", row("b", `"two"`), "scan end")
}

func TestInterruptedScanKeepsTheSlot(t *testing.T) {
	t.Parallel()
	r := newRig(t, memories, publish, `INSERT INTO memories VALUES ('a', 'one')`)
	r.sink.gate = func(e *schemas.Event) error {
		if e.Type == schemas.TypeRow {
			return errors.New("the log is down")
		}
		return nil
	}
	r.start()
	r.until("the scan is stuck", func() bool { return strings.Contains(r.feed.Ready().Error(), "log is down") })
	r.pause()
	r.sink.setGate(nil)
	r.exec(`UPDATE memories SET body = 'two'`, `UPDATE memories SET body = 'three'`)
	r.start()
	r.expect("scan begin", "scan begin", row("a", `"three"`), "scan end", put("a", `"two"`), put("a", `"three"`))
}

func TestNewerCheckpointIsRefused(t *testing.T) {
	if _, err := decodeState([]byte(`{"format": 2, "checkpoint": "new"}`)); !needsPerson(err) || !strings.Contains(err.Error(), "format 2") {
		t.Fatal(err)
	}
}

func TestServerCrashAndRestore(t *testing.T) {
	t.Parallel()
	server := ownServer(t, "max_slot_wal_keep_size=64MB")
	r := newRigOn(t, server.DSN, memories, publish)
	r.start()
	r.news()
	r.exec(`INSERT INTO memories VALUES ('a', 'one')`)
	r.expect(put("a", `"one"`))

	// A crash takes the slot back, and what it sends again is not news.
	backup := server.DataDir() + ".backup"
	server.Kill()
	r.until("the feed has noticed", func() bool { return r.feed.Ready() != nil })
	must(t, exec.CommandContext(t.Context(), "cp", "-a", server.DataDir(), backup).Run())
	must(t, server.Start(t.Context()))
	r.exec(`UPDATE memories SET body = 'two'`)
	r.expect(put("a", `"two"`))

	// The restored database writes past our position before we see it.
	r.pause()
	server.Kill()
	must(t, os.Rename(server.DataDir(), server.DataDir()+".old"))
	must(t, os.Rename(backup, server.DataDir()))
	must(t, server.Start(t.Context()))
	r.exec(`CREATE TABLE busy AS SELECT generate_series(1, 50000)`)
	r.start()
	r.expect("gap database_restored", "scan begin", row("a", `"one"`), "scan end")

	r.pause()
	for range 6 {
		r.exec(`INSERT INTO busy VALUES (1)`, `SELECT pg_switch_wal()`)
	}
	r.exec(`CHECKPOINT`)
	r.start()
	r.expect("gap slot_lost", "scan begin", row("a", `"one"`), "scan end")
}

func TestRedeliveryIsIdentical(t *testing.T) {
	t.Parallel()
	r := enrolled(t)
	var refused []schemas.Event
	r.sink.setGate(func(e *schemas.Event) error {
		if e.Type != schemas.TypeChange {
			return nil
		}
		refused = append(refused, *e)
		return errors.New("the ack was lost")
	})
	r.exec(`INSERT INTO memories VALUES ('a', 'one'); UPDATE memories SET body = 'two'`)
	r.until("the append has failed", func() bool { return r.feed.Ready() != nil })
	r.pause()
	r.sink.setGate(nil)
	r.start()
	again := *r.expect(put("a", `"two"`))[0]
	if again.Stamp.Term <= refused[0].Stamp.Term {
		t.Errorf("term %d came after %d", again.Stamp.Term, refused[0].Stamp.Term)
	}
	if again.Stamp = refused[0].Stamp; !reflect.DeepEqual(again, refused[0]) {
		t.Errorf("first %+v, then %+v", refused[0], again)
	}
}

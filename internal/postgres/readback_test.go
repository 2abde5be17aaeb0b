package postgres

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/testenv"
)

func bigSQL(letter string) string  { return "repeat('" + letter + "', 9000)" }
func bigJSON(letter string) string { return `"` + strings.Repeat(letter, 9000) + `"` }

func both(letter, meta string) string {
	return fmt.Sprintf(`{"body": %s, "meta": %q}`, bigJSON(letter), meta)
}

func setMeta(meta string) string   { return "UPDATE memories SET meta = '" + meta + "'" }
func setBody(letter string) string { return "UPDATE memories SET body = " + bigSQL(letter) }

func largeRowRig(t *testing.T, admin string) *rig {
	r := newRigOn(t, admin, memories, publish, `INSERT INTO memories VALUES ('a', `+bigSQL("x")+`, 'old')`)
	r.cfg.Content = []string{"body", "meta"}
	return r
}

// Each backlog is made while the feed is down, so the row has always moved on.
func TestLargeValuesInABacklog(t *testing.T) {
	t.Parallel()
	const lost = "gap large_value_overwritten"
	tests := map[string]struct {
		arrange       func(*rig)
		backlog, want []string
	}{
		"an edit beside a large value": {backlog: []string{setMeta("new")}, want: []string{put("a", both("x", "new"))}},
		"in a subtransaction": {
			backlog: []string{"BEGIN; SAVEPOINT s; " + setMeta("new") + "; COMMIT"},
			want:    []string{put("a", both("x", "new"))},
		},
		"an edit that was undone": {
			backlog: []string{setMeta("evil"), setMeta("old"), `INSERT INTO memories VALUES ('b', ` + bigSQL("b") + `, '')`},
			want:    []string{put("a", both("x", "evil")), put("a", both("x", "old")), put("b", both("b", ""))},
		},
		"a value from earlier in the transaction": {
			backlog: []string{setBody("y") + ";" + setMeta("new"), `DELETE FROM memories`},
			want:    []string{put("a", both("y", "new")), del("a")},
		},
		"a value from an earlier transaction": {
			backlog: []string{setBody("y"), setMeta("new"), setBody("z")},
			want:    []string{put("a", both("y", "old")), put("a", both("y", "new")), put("a", both("z", "new"))},
		},
		"an edit that survives the overwrite": {backlog: []string{setMeta("new"), setBody("y")}, want: []string{put("a", both("y", "new"))}},
		"an edit that does not": {
			backlog: []string{setMeta("evil"), setBody("y") + ", meta = 'old'"},
			want:    []string{put("a", both("y", "old")), lost, "scan begin", row("a", both("y", "old")), "scan end"},
		},
		"an edit of a row that has gone": {
			backlog: []string{setMeta("evil"), `DELETE FROM memories`},
			want:    []string{del("a"), lost, "scan begin", "scan end"},
		},
		"an edit before a truncate": {
			backlog: []string{setMeta("evil"), `TRUNCATE memories`, `INSERT INTO memories VALUES ('a', ` + bigSQL("y") + `, 'evil')`},
			want:    []string{"truncate", put("a", both("y", "evil")), lost, "scan begin", row("a", both("y", "evil")), "scan end"},
		},
		"too much behind a doubt": {
			arrange: func(r *rig) { r.limits.queueBytes = 1 },
			backlog: []string{setMeta("evil"), setMeta("old")},
			want:    []string{put("a", both("x", "old")), lost, "scan begin", row("a", both("x", "old")), "scan end"},
		},
		"an edit in a spilled transaction": {
			arrange: func(r *rig) { r.limits.transactionRows = 0 },
			backlog: []string{setMeta("new")},
			want:    []string{lost, "scan begin", row("a", both("x", "new")), "scan end"},
		},
		"full identity has every version": {
			arrange: func(r *rig) { r.exec(`ALTER TABLE memories REPLICA IDENTITY FULL`) },
			backlog: []string{setMeta("evil"), `DELETE FROM memories`},
			want:    []string{put("a", both("x", "evil")), del("a")},
		},
		"a touch": {
			arrange: func(r *rig) { r.cfg.Content = []string{"body"} },
			backlog: []string{setMeta("new"), setBody("y") + ";" + setMeta("newer"), `DELETE FROM memories`},
			want:    []string{put("a", bigJSON("y")), del("a")},
		},
		"a new key": {
			arrange: func(r *rig) { r.cfg.Content = []string{"body"} },
			backlog: []string{`UPDATE memories SET id = 'b'`, setMeta("new")},
			want:    []string{del("a"), put("b", bigJSON("x"))},
		},
		"a key of a domain over an enum": {
			arrange: func(r *rig) {
				r.exec(`CREATE TYPE letter AS ENUM ('a'); CREATE DOMAIN tag AS letter; ALTER TABLE memories ALTER id TYPE tag USING id::letter`)
			},
			backlog: []string{setMeta("new")},
			want:    []string{put("a", both("x", "new"))},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := largeRowRig(t, testenv.Postgres(t))
			if test.arrange != nil {
				test.arrange(r)
			}
			r.start()
			r.news()
			r.pause()
			r.exec(test.backlog...)
			r.start()
			r.expect(test.want...)
		})
	}
}

func TestScannedValuesAreRememberedUntilRewritten(t *testing.T) {
	t.Parallel()
	r := largeRowRig(t, testenv.Postgres(t))
	r.start()
	r.news()
	r.exec(`ANALYZE memories`, setMeta("evil"), setBody("y")+", meta = 'old'")
	r.expect(put("a", both("x", "evil")), put("a", both("y", "old")))
	r.exec(`ALTER TABLE memories ALTER body TYPE text USING ` + bigSQL("z") + `, ALTER body SET STORAGE EXTERNAL`)
	r.untilScans(2)
	r.expect("gap table_rewritten", "scan begin", row("a", both("z", "old")), "scan end")
	r.exec(setMeta("new"))
	r.expect(put("a", both("z", "new")))
}

// A commit that waits for a standby is in the stream, but not yet in the table.
func TestReadBackWaitsForTheCommitToShow(t *testing.T) {
	t.Parallel()
	server := ownServer(t, "synchronous_standby_names=absent", "synchronous_commit=local")
	r := largeRowRig(t, server.DSN)
	r.cfg.Content, r.limits.recentBytes = []string{"body"}, 0
	r.start()
	r.news()
	conn := r.connect()
	defer hangUp(conn)
	committed := make(chan error)
	go func() {
		_, err := conn.Exec(context.Background(), `SET synchronous_commit = on; UPDATE memories SET id = 'b'`)
		committed <- err
	}()
	r.until("the feed is waiting", func() bool {
		return r.text(`SELECT count(*) FROM pg_stat_activity WHERE query = 'SELECT pg_current_snapshot()::text'`) == "1"
	})
	r.exec(`SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
	if err := <-committed; err != nil {
		t.Fatal(err)
	}
	r.expect(del("a"), put("b", bigJSON("x")))
}

func TestSnapshotAcrossWraparound(t *testing.T) {
	s, err := parseSnapshot("4294967290:4294967301:4294967290,4294967299")
	if err != nil {
		t.Fatal(err)
	}
	for xid, want := range map[uint32]bool{4294967289: true, 4294967290: false, 4294967295: true, 3: false, 4: true, 5: false, 6: false} {
		if s.sees(xid) != want {
			t.Errorf("sees(%d) = %v", xid, !want)
		}
	}
}

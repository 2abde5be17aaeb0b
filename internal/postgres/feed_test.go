package postgres

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

func TestEnrolThenStream(t *testing.T) {
	t.Parallel()
	r := newRig(t, memories, `CREATE TABLE other (id int PRIMARY KEY)`, publish+", other", `INSERT INTO memories VALUES ('a', 'one')`)
	r.sink.gate = func(e *schemas.Event) error {
		if e.Phase == schemas.PhaseBegin {
			r.exec(`INSERT INTO memories VALUES ('b', 'at the begin')`)
		} else if e.Type == schemas.TypeRow && e.Key == "a" {
			r.exec(`UPDATE memories SET body = 'during the scan' WHERE id = 'b'`)
		}
		return nil
	}
	r.start()
	// A write after the begin that was only in the scan would be write_lost.
	r.expect("scan begin", row("a", `"one"`), "scan end", put("b", `"at the begin"`), put("b", `"during the scan"`))
	if err := r.feed.Ready(); err != nil {
		t.Fatal(err)
	}

	before := schemas.TimeOf(time.Now())
	r.exec(`INSERT INTO memories VALUES ('c', '')`, `INSERT INTO other VALUES (1)`, `TRUNCATE other`, `UPDATE memories SET body = NULL WHERE id = 'a'`,
		`DELETE FROM memories WHERE id = 'b'`, `UPDATE memories SET id = 'd' WHERE id = 'c'`, `BEGIN; DELETE FROM memories; ROLLBACK`,
		`INSERT INTO memories VALUES ('x', 'gone'); TRUNCATE memories; INSERT INTO memories VALUES ('e', 'new')`)
	after := schemas.TimeOf(time.Now())
	events := r.expect(put("c", `""`), put("a", `null`), del("b"), del("c"), put("d", `""`), "truncate", put("e", `"new"`))
	for i, e := range events {
		if e.At < before || e.At > after || len(e.Position) != 3 || i > 0 && slices.Compare(events[i-1].Position, e.Position) >= 0 {
			t.Errorf("event %d is at %v, position %v", i, e.At, e.Position)
		}
	}
}

func TestOwnerNeedsNoHelpAndNamesStayData(t *testing.T) {
	t.Parallel()
	const name = `"My ""Schema"."t'; DROP.x"`
	r := newRig(t, `CREATE SCHEMA "My ""Schema"`, `CREATE TABLE `+name+` ("K""" text, "n s" text, "B'" text, PRIMARY KEY ("K""", "n s"))`,
		`INSERT INTO `+name+` VALUES ('a/b', '5%', 'v')`)
	r.exec(`ALTER TABLE `+name+` OWNER TO `+r.role, `GRANT USAGE ON SCHEMA "My ""Schema" TO `+r.role,
		`GRANT CREATE ON DATABASE `+r.text("current_database()")+` TO `+r.role)
	r.cfg.Table, r.cfg.Key, r.cfg.Content, r.cfg.Publication = name, []string{"n s", `K"`}, []string{"B'"}, `P'", x`
	r.start()
	r.expect("scan begin", row("5%25/a%2Fb", `"v"`), "scan end")
	r.exec(`DELETE FROM ` + name)
	r.expect(del("5%25/a%2Fb"))
}

func TestRowIsJudgedAtCommit(t *testing.T) {
	t.Parallel()
	for name, rows := range map[string]int{"in memory": 1000, "on disk": 7} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, memories, publish)
			r.limits.transactionRows = rows
			r.start()
			r.news()
			r.exec(`INSERT INTO memories SELECT 100 + n, 'draft' FROM generate_series(1, 200) n;
				UPDATE memories SET body = 'final ' || id; DELETE FROM memories WHERE id = '300'`)
			var want []string
			for n := 101; n < 300; n++ {
				want = append(want, put(fmt.Sprint(n), fmt.Sprintf(`"final %d"`, n)))
			}
			r.expect(append(want, del("300"))...)
			if _, err := os.Stat(filepath.Join(r.feed.dir, "spill")); !os.IsNotExist(err) {
				t.Errorf("the spill was left behind: %v", err)
			}
		})
	}
}

func TestVersionAndExpiry(t *testing.T) {
	t.Parallel()
	r := newRig(t, memories, `ALTER TABLE memories ADD until timestamptz`, publish, `INSERT INTO memories VALUES ('a', `+bigSQL("x")+`, '', 1, 'infinity')`)
	r.cfg.Version, r.cfg.ExpiresAt, r.limits.recentBytes = "hits", "until", 0
	r.start()
	if e := r.expect("scan begin", row("a", bigJSON("x")), "scan end")[1]; *e.Version != 1 || e.ExpiresAt != 0 {
		t.Errorf("row has version %d, expiry %v", *e.Version, e.ExpiresAt)
	}
	r.exec(`UPDATE memories SET hits = 2, until = '2030-01-02 05:04:05.5+02'`)
	if e := r.expect(put("a", bigJSON("x")))[0]; *e.Version != 2 || e.ExpiresAt.String() != "2030-01-02T03:04:05.5Z" {
		t.Errorf("change has version %d, expiry %v", *e.Version, e.ExpiresAt)
	}
}

func TestOtherColumnsComeAndGo(t *testing.T) {
	t.Parallel()
	r := newRig(t, `CREATE TABLE memories (junk int, id text PRIMARY KEY, body text)`, publish)
	r.start()
	r.news()
	r.exec(`INSERT INTO memories VALUES (1, 'a', 'one'); ALTER TABLE memories DROP junk, ADD more int; INSERT INTO memories VALUES ('b', 'two', 2)`,
		`VACUUM FULL memories`, `DELETE FROM memories WHERE id = 'a'`)
	r.expect(put("a", `"one"`), put("b", `"two"`), del("a"))
}

func TestSinkOutageLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, memories, publish)
	r.exec(`ALTER ROLE ` + r.role + ` SET wal_sender_timeout = '2s'`)
	r.start()
	r.news()
	sender := r.ofSlot("active_pid")
	r.sink.setGate(func(*schemas.Event) error { return errors.New("the log is down") })
	// More than the feed will hold, so that it has to stop reading.
	const rows = 2 * maxParcels * parcelEvents
	r.exec(fmt.Sprintf(`INSERT INTO memories SELECT n, 'v' FROM generate_series(1, %d) n`, rows))
	r.until("the feed is not ready", func() bool { return r.feed.Ready() != nil })
	time.Sleep(3 * time.Second)
	confirmed, err := parseLSN(r.ofSlot("confirmed_flush_lsn"))
	r.sink.setGate(nil)
	events := r.news()
	if err != nil || len(events) != rows || confirmed > events[0].Position[1] {
		t.Errorf("%d events; the slot was at %d (%v) with %v undelivered", len(events), confirmed, err, events[0].Position)
	}
	if r.ofSlot("active_pid") != sender {
		t.Error("the replication connection was lost")
	}
}

func parseLSN(text string) (int64, error) {
	var high, low int64
	_, err := fmt.Sscanf(text, "%X/%X", &high, &low)
	return high<<32 | low, err
}

func TestSlotAdvancesWhileTheTableIsIdle(t *testing.T) {
	t.Parallel()
	r := enrolled(t)
	r.exec(`CREATE TABLE busy AS SELECT generate_series(1, 10000)`)
	end := r.text("pg_current_wal_flush_lsn()")
	r.until("the slot has passed the other table's writes", func() bool { return r.ofSlot("confirmed_flush_lsn >= '"+end+"'") == "true" })
	r.expect()
}

func TestHeartbeatCoversAsynchronousCommits(t *testing.T) {
	t.Parallel()
	r := enrolled(t)
	for n := range 5 {
		r.exec(`SET synchronous_commit = off`, fmt.Sprintf(`INSERT INTO memories VALUES (%d, 'v')`, n))
		r.expect(put(fmt.Sprint(n), `"v"`))
	}
}

func TestSecondFeedWaitsForTheSlot(t *testing.T) {
	t.Parallel()
	r := enrolled(t)
	stopFirst := r.stop
	defer stopFirst()
	r.start()
	r.until("the second feed waits", func() bool { return errors.Is(r.feed.Ready(), ErrStandingBy) })
	stopFirst()
	r.exec(`INSERT INTO memories VALUES ('a', 'one')`)
	r.expect(put("a", `"one"`))
}

package postgres

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

// ackList plays the log's acks.
type ackList struct {
	mu   sync.Mutex
	keys []string
	// trimmed has the next look find that some have gone.
	trimmed atomic.Bool
}

func (a *ackList) add(keys ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.keys = append(a.keys, keys...)
}

func (a *ackList) Each(_ context.Context, look func([]string) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.trimmed.Swap(false) {
		return streams.ErrOutOfRange
	}
	err := look(a.keys)
	if err == nil {
		a.keys = nil
	}
	return err
}

func TestScansAloneNeedOnlySelect(t *testing.T) {
	t.Parallel()
	r := newRigOn(t, ownServer(t, "wal_level=replica").DSN, `CREATE TABLE memories (id int UNIQUE, body timestamptz)`,
		`INSERT INTO memories VALUES (1, '2026-01-02 03:04:05+00')`)
	r.exec(`ALTER ROLE `+r.role+` NOREPLICATION`, `ALTER ROLE `+r.role+` SET timezone = 'Asia/Tokyo'`, `ALTER ROLE `+r.role+` SET datestyle = German`)
	r.cfg.Feed = config.FeedScan
	r.start()
	r.expect("scan begin", row("1", `"2026-01-02T03:04:05Z"`), "scan end")

	r.exec(`INSERT INTO memories VALUES (2, NULL)`, `DELETE FROM memories WHERE id = 1`)
	r.acks.add("1", "not a number", "2", "02")
	r.expect(del("1"), del("not a number"), put("2", "null"), del("02"))

	ctx, cancel := context.WithCancel(t.Context())
	second := r.newFeed()
	var running sync.WaitGroup
	running.Go(func() { _ = second.Run(ctx) })
	r.until("the second feed stands by", func() bool { return errors.Is(second.Ready(), ErrStandingBy) })
	cancel()
	running.Wait()

	r.pause()
	r.start()
	r.expect()
	r.exec(`ALTER TABLE memories RENAME TO old; CREATE TABLE memories (LIKE old INCLUDING ALL)`)
	r.expect("gap table_changed", "scan begin", "scan end")
	r.acks.trimmed.Store(true)
	r.expect("gap acks_trimmed", "scan begin", "scan end")
}

func TestChangingTheFeedIsAGap(t *testing.T) {
	t.Parallel()
	r := enrolled(t, oneRow)
	for _, feed := range []string{config.FeedScan, config.FeedStream} {
		r.pause()
		r.cfg.Feed = feed
		r.start()
		r.expect("gap config_changed", "scan begin", row("a", `"one"`), "scan end")
	}
}

func TestSlotLag(t *testing.T) {
	t.Parallel()
	r := newRigOn(t, ownServer(t, "max_slot_wal_keep_size=96MB").DSN, memories, publish, `CREATE TABLE busy (n int)`)
	r.start()
	r.news()
	r.sink.setGate(func(*schemas.Event) error { return errors.New("the log is down") })
	r.exec(oneRow)
	for range 4 {
		r.exec(`INSERT INTO busy VALUES (1)`, `SELECT pg_switch_wal()`)
	}
	r.until("a warning", func() bool { return strings.Contains(r.feed.Status().Lag.Warning(), "is lost after") })
	if lag := r.feed.Status().Lag; lag.Lost || lag.Limit != 96<<20 || lag.Retained <= 48<<20 || lag.Room <= 0 || lag.Room > 64<<20 {
		t.Fatalf("got %+v", lag)
	}

	// From here on the table is idle, and the database is not.
	r.sink.setGate(nil)
	r.expect(put("a", `"one"`))
	r.exec(`INSERT INTO busy VALUES (1)`, `SELECT pg_switch_wal()`)
	r.until("the WAL is let go", func() bool {
		r.exec(`CHECKPOINT`)
		r.news()
		lag := r.feed.Status().Lag
		return lag.Exists && lag.Retained < 1<<20 && lag.Warning() == ""
	})

	r.exec(`DROP TABLE memories`)
	r.until("a table that has gone holds no WAL", func() bool { return r.ofSlot("slot_name") == "" })
}

func TestSlotWithoutALimitWarnsOfTheDisk(t *testing.T) {
	lag := SlotLag{Slot: "s", Exists: true, Retained: lagWarning - 1, Limit: -1, Room: -1}
	quiet := lag.Warning()
	if lag.Retained++; quiet != "" || !strings.Contains(lag.Warning(), "1024 MiB of WAL, and max_slot_wal_keep_size is not set") {
		t.Fatalf("got %q, then %q", quiet, lag.Warning())
	}
}

package ingest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/internal/pgstore"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// refillPause is the least time between two passes over the store's files.
	refillPause = 30 * time.Second
	streamPoll  = 250 * time.Millisecond
)

// tableKeeper takes one Postgres feed's values, and completes them with the
// rows' other columns and dependents.
type tableKeeper struct {
	*keeper
	store string
	feed  *postgres.Feed
	rows  *pgstore.Store
	// The keys to read back. Changes go before a scan's rows.
	changed, scanned, again keyQueue
	// missed is set when some key may have gone without its read.
	missed atomic.Bool
	// delivered is the time of the feed's last heartbeat.
	delivered atomic.Int64
	// warned is when a row that cannot be read was last logged.
	warned time.Time
}

// follow has the vault take the values of the stores' feeds.
func (k *keeper) follow(stores []*store) error {
	for _, s := range stores {
		if k == nil || s.feed == nil || !k.cfg.Vaulted(s.name) {
			continue
		}
		table := *k.cfg.Stores[s.name].Postgres
		table.SideTable = "" // The feed's login need not be able to read it.
		rows, err := pgstore.New(s.name, table, table.DSN)
		if err != nil {
			return err
		}
		t := &tableKeeper{keeper: k, store: s.name, feed: s.feed, rows: rows}
		t.missed.Store(true) // The last run's queues ended with it.
		s.feed.KeepWith(t)
		k.tables = append(k.tables, t)
	}
	return nil
}

// RestOf implements postgres.Keeper.
func (*tableKeeper) RestOf(columns map[string]*string) []byte { return pgstore.RestOf(columns) }

// Keep implements postgres.Keeper.
func (t *tableKeeper) Keep(ctx context.Context, events []*schemas.Event, extras map[*schemas.Event]postgres.Extra) error {
	if err := t.keep(ctx, events, extras); err != nil {
		return err
	}
	now := time.Now()
	for _, e := range events {
		switch {
		case e.Type == schemas.TypeHeartbeat:
			t.delivered.Store(int64(e.At))
		case e.Value == nil:
		case e.Type == schemas.TypeRow:
			t.enqueue(&t.scanned, now, e.Key)
		default:
			t.enqueue(&t.changed, now, e.Key)
		}
	}
	return nil
}

func (t *tableKeeper) enqueue(q *keyQueue, due time.Time, keys ...string) {
	if !q.push(due, keys...) {
		t.missed.Store(true)
	}
}

func (t *tableKeeper) run(ctx context.Context) error {
	defer t.rows.Close()
	var running sync.WaitGroup
	running.Go(func() { t.readBack(ctx) })
	running.Go(func() { t.refill(ctx) })
	running.Wait()
	return nil
}

// refill makes up for what the vault missed: every row, if the table was
// enrolled before there was a vault, and the reads that were dropped.
func (t *tableKeeper) refill(ctx context.Context) {
	for delay := streamPoll; pause.For(ctx, delay) == nil; {
		if delay = streamPoll; t.feed.Ready() != nil || t.scanned.len() > 0 || !t.missed.Swap(false) {
			continue
		}
		delay = refillPause
		err := t.scanOnce(ctx)
		if err == nil {
			err = t.vault.Unread(ctx, t.store, func(keys []string) error { return t.offer(ctx, keys) })
		}
		if err != nil && ctx.Err() == nil {
			t.missed.CompareAndSwap(false, !errors.Is(err, vault.ErrDamaged))
			slog.Warn("the vault may lack some of the table's rows", "store", t.store, "error", err)
		}
	}
}

func (t *tableKeeper) scanOnce(ctx context.Context) error {
	if scanned, err := t.vault.Scanned(t.store); scanned || err != nil && !errors.Is(err, vault.ErrDamaged) {
		return err
	}
	slog.Info("scanning the table to fill the vault", "store", t.store)
	_, err := t.feed.Scan(ctx)
	return err
}

// offer waits for room, where the feed would not.
func (t *tableKeeper) offer(ctx context.Context, keys []string) error {
	for t.scanned.len() > 10*len(keys) {
		if err := pause.For(ctx, readPoll); err != nil {
			return err
		}
	}
	t.enqueue(&t.scanned, time.Now(), keys...)
	return nil
}

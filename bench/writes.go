package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/pause"
)

const (
	insertRow = "INSERT INTO memories VALUES ($1, $2)"
	updateRow = "UPDATE memories SET body = $2 WHERE id = $1"
	deleteRow = "DELETE FROM memories WHERE id = $1"

	// maxWrites may be under way. Past it the schedule slips, and the figures show that.
	maxWrites = 1024
)

// write is one statement, in a transaction of its own. It commits between sent and returned.
type write struct {
	key, statement      string
	honest              bool
	due, sent, returned time.Time
}

// document is a memory of about 250 bytes.
func document(key string, revision int) json.RawMessage {
	const text = "Prefers short answers, works in metric units, and wants meetings kept out of the mornings. " +
		"Asked to be reminded of the quarterly report a week ahead."
	return fmt.Appendf(nil, `{"about":%q,"revision":%d,"tags":["profile","work"],"text":%q}`, key, revision, text)
}

// drive starts each write when it is due, whether or not the earlier ones have ended.
func (p *pipeline) drive(ctx context.Context, writes []write, began time.Time, rate int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxWrites)
	for i := range writes {
		w := &writes[i]
		w.due = began.Add(time.Duration(i) * time.Second / time.Duration(rate))
		if err := pause.For(ctx, time.Until(w.due)); err != nil {
			_ = group.Wait() // err is the first cause
			return err
		}
		group.Go(func() error { return p.write(ctx, w) })
	}
	return group.Wait()
}

func (p *pipeline) write(ctx context.Context, w *write) error {
	body := document(w.key, 2)
	if !w.honest {
		return p.execute(ctx, w, body)
	}
	return client.Wrap(p.client, storeName, client.Backend[json.RawMessage]{
		Put: func(ctx context.Context, _ string, body json.RawMessage) (*int64, error) {
			return nil, p.execute(ctx, w, body)
		},
	}, client.Writer(owner)).Put(ctx, w.key, body)
}

func (p *pipeline) execute(ctx context.Context, w *write, body json.RawMessage) error {
	conn, err := p.db.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	args := []any{w.key, body}
	if w.statement == deleteRow {
		args = args[:1]
	}
	w.sent = time.Now()
	result, err := conn.Exec(ctx, w.statement, args...)
	if w.returned = time.Now(); err == nil && result.RowsAffected() != 1 {
		return fmt.Errorf("%s changed %d rows for %q", w.statement, result.RowsAffected(), w.key)
	}
	return err
}

package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/memvigil/memvigil/internal/feeds"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/schemas"
)

// askEvery is how often a request to a feed's holder is repeated.
const askEvery = 3 * time.Second

// scanAnywhere has the feed's holder scan the table, so that no two scans overlap.
func (a *auditor) scanAnywhere(ctx context.Context, store string) (postgres.Snapshot, error) {
	feed := a.feedOf(store)
	if errors.Is(feed.Ready(), postgres.ErrStandingBy) {
		return a.desk.Ask(ctx, store)
	}
	return feed.Scan(ctx)
}

func (a *auditor) holds(store string) bool {
	feed := a.feedOf(store)
	return feed != nil && feed.Ready() == nil
}

func (a *auditor) scanForPeer(ctx context.Context, store string) (postgres.Snapshot, error) {
	seen, err := a.feedOf(store).Scan(ctx)
	if errors.Is(err, postgres.ErrNotStreaming) {
		err = feeds.ErrNotMine
	}
	return seen, err
}

// list sends a listing that was brought. Of two that different processes send at once, the earlier fails.
func (a *auditor) list(ctx context.Context, listed *spool) (seen postgres.Snapshot, err error) {
	term, _, err := feeds.NewLane(a.topology, "listing", listed.store).Claim(ctx)
	if err == nil {
		// A save spares the next reader of the lane a search of the whole topic.
		err = term.Save(ctx, struct{}{})
	}
	if err == nil {
		seen, err = listed.send(ctx, func(ctx context.Context, events ...*schemas.Event) error {
			if s := a.stores[listed.store]; s == nil || s.debezium == nil {
				return term.Append(ctx, sinkFunc(a.append), events...)
			}
			// The store's terms are its feed's, which must go on.
			if err := term.Check(ctx); err != nil {
				return err
			}
			return a.append(ctx, events...)
		})
	}
	if errors.Is(err, feeds.ErrDeposed) {
		err = fmt.Errorf("%w with a later listing of the store", feeds.ErrDeposed)
	}
	return seen, err
}

type sinkFunc func(context.Context, ...*schemas.Event) error

func (f sinkFunc) Append(ctx context.Context, events ...*schemas.Event) error {
	return f(ctx, events...)
}

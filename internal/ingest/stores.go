package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/debezium"
	"github.com/memvigil/memvigil/internal/feeds"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

const (
	// postgresFeedTimeout makes a dead feed of our own blind rather than quiet.
	postgresFeedTimeout = time.Minute
)

// store is one configured store.
type store struct {
	name, owner string
	settings    schemas.Settings
	// feed is nil if the store's changes come by HTTP or a topic.
	feed *postgres.Feed
	// debezium is the feed instead, if the store has that section.
	debezium *debezium.Feed
	// audit is nil if it has no schedule.
	audit *config.Audit
	// leased is set once a store that started with no owner is known to be protected.
	leased atomic.Bool
}

func newStores(cfg config.Config, t topology.Topology, sink postgres.Sink, tookOver func(context.Context, *store) error) ([]*store, error) {
	var stores []*store
	for _, name := range slices.Sorted(maps.Keys(cfg.Stores)) {
		s, err := newStore(name, cfg.Stores[name])
		if err != nil {
			return nil, err
		}
		if table := cfg.Stores[name].Postgres; table != nil && cfg.Stores[name].Debezium == nil {
			peers := postgres.Peers{
				Lane: feeds.NewLane(t, "postgres", name), FeedTimeout: *s.settings.FeedTimeout,
				TookOver: func(ctx context.Context) error { return tookOver(ctx, s) },
			}
			if s.feed, err = postgres.New(name, *table, cfg.Data, peers, sink, slog.Default()); err != nil {
				return nil, err
			}
			s.feed.LookUp(func() postgres.Acks { return newAcks(t, name) })
		}
		stores = append(stores, s)
	}
	return stores, nil
}

func newStore(name string, cfg config.Store) (*store, error) {
	s := &store{name: name, owner: cfg.Owner, settings: cfg.Settings}
	for _, e := range s.declaration() {
		if err := e.Validate(); err != nil {
			return nil, s.named(err)
		}
	}
	if cfg.Debezium != nil {
		s.settings.FeedTimeout = debezium.FeedTimeout(cfg)
		return s, nil
	}
	if cfg.Postgres == nil {
		return s, nil
	}
	if s.settings.FeedTimeout == nil {
		s.settings.FeedTimeout = new(postgresFeedTimeout)
	}
	if s.settings.Sampled == nil {
		s.settings.Sampled = new(!cfg.Postgres.Streams())
	}
	if s.audit = cfg.Audit; s.audit != nil && s.settings.AuditInterval == nil {
		s.settings.AuditInterval = new(missedAudits * s.audit.Every)
	}
	return s, nil
}

// declaration names only the configured settings, so that a restart leaves
// those that an operator set by event.
func (s *store) declaration() []*schemas.Event {
	events := []*schemas.Event{{Type: schemas.TypeStore, Store: s.name, Settings: &s.settings}}
	if s.owner != "" {
		events = append(events, &schemas.Event{Type: schemas.TypeLease, Store: s.name, Writer: s.owner})
	}
	return events
}

func (s *store) runFeed(ctx context.Context) error {
	if s.debezium != nil {
		return s.named(s.debezium.Run(ctx))
	}
	if s.feed == nil {
		return nil
	}
	return s.feed.Run(ctx)
}

// ready lets a store wait for its table, or the others could not be used until it came.
func (s *store) ready() error {
	if s.debezium != nil {
		return s.debeziumReady()
	}
	if s.feed == nil || s.feed.Status().Waiting {
		return nil
	}
	err := s.feed.Ready()
	if errors.Is(err, postgres.ErrStandingBy) {
		err = fed(s.feed.Status().Fed)
	}
	return s.named(err)
}

func (s *store) named(err error) error {
	if err != nil {
		return fmt.Errorf("store %q: %w", s.name, err)
	}
	return nil
}

// unprotected is false for an index, which is judged against its log and needs no owner.
func (s *store) unprotected() bool {
	return s.owner == "" && !s.leased.Load() && (s.settings.IndexOf == nil || *s.settings.IndexOf == "")
}

package ingest

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/debezium"
)

// followDebezium gives each store with a debezium section its feed.
func (r *Role) followDebezium(cfg config.Config, reg prometheus.Registerer) (err error) {
	for _, s := range r.stores {
		if cfg.Stores[s.name].Debezium == nil {
			continue
		}
		sink := r.keeper.before(r.metrics.count(r.appender, "debezium"))
		if s.debezium, err = debezium.New(s.name, cfg, r.topology, sink, reg); err != nil {
			return err
		}
		s.debezium.TookOver = func(ctx context.Context) error { return r.tookOver(ctx, s) }
	}
	return nil
}

// debeziumReady lets a store wait for its first record, which may take a write through this ingest.
func (s *store) debeziumReady() error {
	if err := s.debezium.Ready(); errors.Is(err, debezium.ErrStandingBy) {
		return s.named(fed(s.debezium.Fed()))
	} else if !errors.Is(err, debezium.ErrWaiting) {
		return s.named(err)
	}
	return nil
}

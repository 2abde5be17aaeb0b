package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
)

// sweepsPerRetention makes a sweep daily under the default retention.
const sweepsPerRetention = 30

var errVault = errors.New("the vault is unavailable")

// keeper writes the vault before events reach the log. Without a vault it is
// nil, and its methods do nothing.
type keeper struct {
	vault  *vault.Vault
	cfg    config.Config
	tables []*tableKeeper
	// fault is the result of the last probe, or of a write that failed since.
	fault atomic.Pointer[error]
}

func newKeeper(cfg config.Config) (*keeper, error) {
	if cfg.Vault == nil {
		return nil, nil
	}
	v, err := vault.Open(*cfg.Vault)
	if err != nil {
		return nil, err
	}
	k := &keeper{vault: v, cfg: cfg}
	k.fault.Store(&errStarting)
	return k, nil
}

// keptSink acknowledges only what is both in the vault and on the log.
type keptSink struct {
	keeper *keeper
	next   postgres.Sink
}

func (k *keeper) before(next postgres.Sink) postgres.Sink {
	if k == nil {
		return next
	}
	return keptSink{k, next}
}

func (s keptSink) Append(ctx context.Context, events ...*schemas.Event) error {
	if err := s.keeper.keep(ctx, events, nil); err != nil {
		return err
	}
	return s.next.Append(ctx, events...)
}

func (k *keeper) keep(ctx context.Context, events []*schemas.Event, extras map[*schemas.Event]postgres.Extra) error {
	seen, err := k.wanted(events, extras)
	if err == nil {
		err = k.vault.Observe(ctx, seen...)
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%w: %w", errVault, err)
	if ctx.Err() == nil {
		k.record(err)
	}
	return err
}

// wanted has the forgets of a store that has left the vault too, for what it kept before.
func (k *keeper) wanted(events []*schemas.Event, extras map[*schemas.Event]postgres.Extra) (seen []vault.Seen, err error) {
	for _, e := range events {
		want := k.cfg.Vaulted(e.Store)
		if !want && e.Op == schemas.OpForget {
			if want, err = k.vault.Knows(e.Store); err != nil {
				return nil, err
			}
		}
		if want {
			seen = append(seen, vault.Seen{Event: e, Rest: extras[e].Rest, Reborn: extras[e].Reborn, Vectors: extras[e].Vectors})
		}
	}
	return seen, nil
}

func (k *keeper) ready() error {
	if k == nil {
		return nil
	}
	return *k.fault.Load()
}

func (k *keeper) record(err error) {
	switch wasDown := errors.Is(*k.fault.Swap(&err), errVault); {
	case err != nil && !wasDown:
		slog.Error("no write or change is accepted", "error", err)
	case err == nil && wasDown:
		slog.Info("the vault is available again")
	}
}

func (k *keeper) start(ctx context.Context, group *errgroup.Group) {
	if k == nil {
		return
	}
	group.Go(func() error { return k.watch(ctx) })
	group.Go(func() error { return k.sweep(ctx) })
	for _, t := range k.tables {
		group.Go(func() error { return t.run(ctx) })
	}
}

func (k *keeper) watch(ctx context.Context) error {
	for {
		probe, cancel := context.WithTimeout(ctx, probeWait)
		err := k.vault.Probe(probe)
		cancel()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			err = fmt.Errorf("%w: %w", errVault, err)
		}
		k.record(err)
		_ = pause.For(ctx, probeEvery)
	}
}

func (k *keeper) sweep(ctx context.Context) error {
	every := 24 * time.Hour
	if retention := k.cfg.Vault.Retention; retention > 0 {
		every = min(max(retention/sweepsPerRetention, time.Second), every)
	}
	for delay := time.Second; pause.For(ctx, delay) == nil; {
		if k.ready() != nil {
			delay = time.Second
			continue
		}
		delay = every
		if _, err := k.vault.Sweep(ctx); err != nil && ctx.Err() == nil {
			slog.Error("the vault's sweep was not complete", "error", err)
		}
	}
	return nil
}

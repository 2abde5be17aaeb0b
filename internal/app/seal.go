package app

import (
	"context"
	"errors"
	"slices"

	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/topology"
)

// topologyOf gives ingest and the reconciler the log through the secret key. The detector never reads the key.
func (a *App) topologyOf(role Role) (topology.Topology, error) {
	if role == Detector {
		return a.topology, nil
	}
	var err error
	if a.key == nil {
		a.key, err = seal.Load(a.cfg.Secret)
	}
	if role == Ingest {
		return a.key.ForIngest(a.topology), err
	}
	return a.key.ForReconciler(a.topology), err
}

// bindSeal refuses a log that was begun with another secret than this process has.
func (a *App) bindSeal(ctx context.Context) error {
	if !slices.ContainsFunc(a.members, func(m member) bool { return m.role != Detector }) {
		return nil
	}
	var refusal error
	err := a.outwait(ctx, func() error {
		err := a.key.Bind(ctx, a.topology)
		if errors.Is(err, seal.ErrMismatch) {
			refusal, err = err, nil
		}
		return err
	})
	return errors.Join(err, refusal)
}

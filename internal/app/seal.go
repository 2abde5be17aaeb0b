package app

import (
	"context"
	"errors"

	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/topology"
)

// topologyOf gives ingest and the reconciler the log through the secret key. The detector never reads the key.
func (a *App) topologyOf(role Role) (topology.Topology, error) {
	if role == Detector {
		return a.topology, nil
	}
	key, err := seal.Load(a.cfg.Secret)
	if role == Ingest {
		return key.ForIngest(a.topology), err
	}
	return key.ForReconciler(a.topology), err
}

// bindSeal refuses a log that was begun with another secret than this process has.
func (a *App) bindSeal(ctx context.Context) error {
	for _, m := range a.members {
		if m.role == Detector {
			continue
		}
		key, refusal := seal.Load(a.cfg.Secret)
		if refusal != nil {
			return refusal
		}
		err := a.outwait(ctx, func() error {
			err := key.Bind(ctx, a.topology)
			if errors.Is(err, seal.ErrMismatch) {
				refusal, err = err, nil
			}
			return err
		})
		return errors.Join(err, refusal)
	}
	return nil
}

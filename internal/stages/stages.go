// Package stages says which topics each role uses under a configuration.
package stages

import (
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/topology"
)

// All returns the stages of ingest, the detector and the reconciler.
func All(cfg config.Config) []topology.Stage {
	return []topology.Stage{topology.Ingest, topology.Detector, Reconciler(cfg)}
}

// Reconciler returns that stage with the optional work that is turned on.
func Reconciler(cfg config.Config) topology.Stage {
	stage := topology.Reconciler
	if cfg.JSONVerdicts {
		stage = stage.With(topology.JSONVerdicts)
	}
	return stage
}

package ingest

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/topology"
)

// gate decides who a request is from.
type gate struct{ keyring *access.Keyring }

func newGate(cfg config.Config, _ topology.Topology, _ prometheus.Registerer) (*gate, error) {
	keyring, err := access.OpenKeyring(cfg.Data, cfg.Tokens)
	return &gate{keyring}, err
}

func (*gate) run(context.Context) error { return nil }

func (*gate) ready() error { return nil }

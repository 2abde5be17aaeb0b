package inbound

import (
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/topology"
)

// Standard returns the default inbound topics that the configuration does not give a grant of its own.
func Standard(cfg config.Config, t topology.Topology) (standard []config.Inbound, err error) {
	bindings, err := bind(cfg, t)
	if err != nil {
		return nil, err
	}
	for _, b := range bindings[len(cfg.Inbound):] {
		for _, in := range defaults {
			if in.Topic = t.Name(in.Topic); in.Topic == b.topic {
				standard = append(standard, in)
			}
		}
	}
	return standard, nil
}

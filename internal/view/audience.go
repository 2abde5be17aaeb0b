package view

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/topology"
)

// NewAudience returns a view of the answers alone, for AwaitServes and Readers.
func NewAudience(t topology.Topology, dir string) *View {
	v := New(t, dir, prometheus.NewRegistry())
	v.lanes, v.listed = v.lanesOf(&serves), nil
	return v
}

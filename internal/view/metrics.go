package view

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	lag        *prometheus.GaugeVec
	unreadable *prometheus.CounterVec
}

func newMetrics(reg prometheus.Registerer) metrics {
	with := promauto.With(reg)
	return metrics{
		lag: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "memvigil_view_lag_records",
			Help: "Records of a partition that the view has yet to store.",
		}, []string{"topic", "partition"}),
		unreadable: with.NewCounterVec(prometheus.CounterOpts{
			Name: "memvigil_view_unreadable_records_total",
			Help: "Records on an output topic that the view could not decode, and skipped.",
		}, []string{"topic"}),
	}
}

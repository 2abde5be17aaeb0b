package debezium

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	lag                 prometheus.Gauge
	deadLetters, losses prometheus.Counter
}

func newMetrics(reg prometheus.Registerer, store string) metrics {
	with, labels := promauto.With(reg), prometheus.Labels{"store": store}
	return metrics{
		lag: with.NewGauge(prometheus.GaugeOpts{
			Name: "memvigil_debezium_lag_records", ConstLabels: labels,
			Help: "Records of a store's Debezium topic that this process has yet to read.",
		}),
		deadLetters: with.NewCounter(prometheus.CounterOpts{
			Name: "memvigil_debezium_dead_letters_total", ConstLabels: labels,
			Help: "Records of a store's Debezium topic that could not be used.",
		}),
		losses: with.NewCounter(prometheus.CounterOpts{
			Name: "memvigil_debezium_losses_total", ConstLabels: labels,
			Help: "Times that a store's Debezium topic dropped records before they were read.",
		}),
	}
}

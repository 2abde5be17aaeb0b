package ingest

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// metrics take their labels from fixed sets and the configuration, never from a caller.
type metrics struct {
	requests *prometheus.CounterVec
	events   *prometheus.CounterVec
	answers  *prometheus.CounterVec
	latency  prometheus.Histogram
}

func newMetrics(reg prometheus.Registerer) *metrics {
	with := promauto.With(reg)
	m := &metrics{
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "memvigil_ingest_requests_total",
			Help: "HTTP requests, by route and status.",
		}, []string{"route", "code"}),
		events: with.NewCounterVec(prometheus.CounterOpts{
			Name: "memvigil_ingest_events_total",
			Help: "Events made durable, by the way that they came and their type.",
		}, []string{"via", "type"}),
		answers: with.NewCounterVec(prometheus.CounterOpts{
			Name: "memvigil_ingest_answers_total",
			Help: "Answers returned over HTTP.",
		}, []string{"answer"}),
		latency: with.NewHistogram(prometheus.HistogramOpts{
			Name:    "memvigil_ingest_request_seconds",
			Help:    "Time to serve a POST /v1/events that was accepted, its answers included.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 15),
		}),
	}
	// An alert on an increase needs a zero to start from.
	for _, code := range []int{http.StatusOK, http.StatusBadRequest, http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		m.requests.WithLabelValues("/v1/events", strconv.Itoa(code))
	}
	for _, answer := range []string{schemas.Serve, schemas.Retry, schemas.Withhold} {
		m.answers.WithLabelValues(answer)
	}
	return m
}

// noRoute stands for every path that the server does not have.
const noRoute = "other"

// counted labels requests by the route's pattern, never by their own path or method.
func (m *metrics) counted(pattern string, handler http.HandlerFunc) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests.MustCurryWith(prometheus.Labels{"route": pattern}), handler)
}

func (m *metrics) served(answers []*schemas.Answer, took time.Duration) {
	m.latency.Observe(took.Seconds())
	for _, a := range answers {
		m.answers.WithLabelValues(a.Answer).Inc()
	}
}

// countedSink appends events, and counts those that became durable.
type countedSink struct {
	appender *topology.Appender
	events   *prometheus.CounterVec
}

func (m *metrics) count(appender *topology.Appender, via string) countedSink {
	return countedSink{appender, m.events.MustCurryWith(prometheus.Labels{"via": via})}
}

func (s countedSink) Append(ctx context.Context, events ...*schemas.Event) error {
	if err := s.appender.Append(ctx, events...); err != nil {
		return err
	}
	counts := map[schemas.Type]int{}
	for _, e := range events {
		counts[e.Type]++
	}
	for t, n := range counts {
		s.events.WithLabelValues(string(t)).Add(float64(n))
	}
	return nil
}

func watchStores(reg prometheus.Registerer, stores []*store) {
	for _, s := range stores {
		gauge := func(name, help string, isSet func() bool) {
			opts := prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"store": s.name}}
			promauto.With(reg).NewGaugeFunc(opts, func() float64 {
				if isSet() {
					return 1
				}
				return 0
			})
		}
		gauge("memvigil_store_unprotected", "1 if a configured store has no owner.", s.unprotected)
		const feedReady, feedHelp = "memvigil_store_feed_ready", "1 if a store's Postgres or Debezium feed is streaming."
		if s.debezium != nil {
			gauge(feedReady, feedHelp, func() bool { return s.debezium.Ready() == nil })
		}
		if s.feed != nil {
			gauge(feedReady, feedHelp, func() bool { return s.feed.Ready() == nil })
			watchFeed(reg, s)
		}
	}
}

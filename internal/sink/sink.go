// Package sink tells other systems when an incident opens and when it ends.
// The elected reconciler writes that to the notices topic, from the book that
// it has anyway. Each sink reads the topic in a group of its own.
package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

const (
	poll = time.Second
	// restartPauses is how many first pauses a part rests after it has failed.
	restartPauses = 10
)

// Role is one reconciler's part in the sinks.
type Role struct {
	topology topology.Topology
	dir      string
	sinks    []*sink
	// Tests shorten these.
	gather, firstPause time.Duration
}

// sink is one entry of the configuration.
type sink struct {
	config.Sink
	name   string
	names  bool
	target target

	delivered, failures prometheus.Counter
	lag                 prometheus.Gauge
}

// target is a kind of sink. send returns nil once the notice is safely there.
type target interface {
	send(ctx context.Context, n *notice) error
}

// New reads the sinks' secrets, and connects to nothing. It keeps who was served what in dir.
func New(cfg config.Config, t topology.Topology, dir string, reg prometheus.Registerer) (*Role, error) {
	with, label := promauto.With(reg), []string{"sink"}
	delivered := with.NewCounterVec(prometheus.CounterOpts{Name: "memvigil_sink_delivered_total", Help: "Notices that a sink has taken."}, label)
	failures := with.NewCounterVec(prometheus.CounterOpts{Name: "memvigil_sink_failures_total", Help: "Attempts to tell a sink that failed."}, label)
	lag := with.NewGaugeVec(prometheus.GaugeOpts{
		Name: "memvigil_sink_lag_records", Help: "Records of the notices topic that wait for a sink. Zero on a reconciler that does not have it."}, label)

	r := &Role{topology: t, dir: dir, gather: gather, firstPause: time.Second}
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(cfg.Sinks)) {
		s, err := open(cfg, name)
		s.delivered, s.failures, s.lag = delivered.WithLabelValues(name), failures.WithLabelValues(name), lag.WithLabelValues(name)
		r.sinks, faults = append(r.sinks, s), append(faults, err)
	}
	return r, errors.Join(faults...)
}

func open(cfg config.Config, name string) (s *sink, err error) {
	s = &sink{Sink: cfg.Sinks[name], name: name, names: cfg.Secret == nil || !cfg.Secret.Names}
	if s.Severity = cmp.Or(s.Severity, schemas.SeverityWarning); s.Names != nil {
		s.names = *s.Names
	}
	switch path := "sinks." + name; {
	case s.Webhook != nil:
		s.target, err = newWebhook(path+".webhook", s.Webhook)
	case s.Slack != nil:
		s.target, err = newSlack(path+".slack", s.Slack)
	case s.Alertmanager != nil:
		s.target, err = newAlertmanager(path+".alertmanager", s.Alertmanager)
	case s.OCSF != nil:
		s.target = ocsf{s.OCSF.File}
	default:
		err = fmt.Errorf("%s has no kind", path)
	}
	return s, err
}

// Ready is always nil: a sink that is down delays its own notices, and nothing else.
func (*Role) Ready() error { return nil }

// Run delivers notices until ctx ends.
func (r *Role) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for _, s := range r.sinks {
		running.Go(func() {
			r.persist(ctx, "run the sink "+s.name, func(ctx context.Context) error {
				err := (&courier{Role: r, sink: s}).route(ctx)
				if ctx.Err() == nil {
					s.failures.Inc()
				}
				return err
			})
		})
	}
	<-ctx.Done()
	running.Wait()
	return nil
}

// persist runs work again after any failure, so that none stops the holds and repairs of this process.
func (r *Role) persist(ctx context.Context, what string, work func(context.Context) error) {
	for {
		err := work(ctx)
		if ctx.Err() == nil {
			slog.Error("a part of the sinks has failed, and will be started again", "to", what, "error", err)
		}
		if pause.For(ctx, restartPauses*r.firstPause) != nil {
			return
		}
	}
}

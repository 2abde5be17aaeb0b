package reconcile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/memvigil/memvigil/schemas"
)

// status is what the reconciler reports of itself: readiness and metrics.
type status struct {
	verdicts prometheus.Counter
	actions  *prometheus.CounterVec
	open     *prometheus.GaugeVec

	mu         sync.Mutex
	partitions map[int]*progress
}

type progress struct {
	// goal is the group's offset at the claim: below it the state is being restored.
	next, goal int64
	outage     error
}

func newStatus(reg prometheus.Registerer) *status {
	metrics := promauto.With(reg)
	s := &status{
		verdicts: metrics.NewCounter(prometheus.CounterOpts{
			Name: "memvigil_reconciler_verdicts_total", Help: "Verdicts read, repeats included."}),
		actions: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "memvigil_reconciler_actions_total", Help: "Holds and releases published."}, []string{"action"}),
		open: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "memvigil_reconciler_open_holds", Help: "Open withholding findings of a claimed partition."}, []string{"partition"}),
		partitions: map[int]*progress{},
	}
	s.actions.WithLabelValues(actionHold) // Without a zero to start from, a rate misses the first.
	s.actions.WithLabelValues(actionRelease)
	return s
}

func (s *status) claim(partition int, next, goal int64, open int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partitions[partition] = &progress{next: next, goal: goal}
	s.open.WithLabelValues(strconv.Itoa(partition)).Set(float64(open))
}

func (s *status) release(partition int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.partitions, partition)
	s.open.DeleteLabelValues(strconv.Itoa(partition))
}

func (s *status) outage(partition int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partitions[partition].outage = err
}

func (s *status) progress(partition int, next int64, open, read int, published []*schemas.Hold) {
	s.verdicts.Add(float64(read))
	for _, hold := range published {
		name, _ := nameOf(hold)
		s.actions.WithLabelValues(name).Inc()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partitions[partition].next = next
	s.open.WithLabelValues(strconv.Itoa(partition)).Set(float64(open))
}

func (s *status) ready() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.partitions) == 0 {
		return errors.New("no partition is assigned to this reconciler")
	}
	for _, partition := range slices.Sorted(maps.Keys(s.partitions)) {
		switch p := s.partitions[partition]; {
		case p.outage != nil:
			return fmt.Errorf("partition %d cannot publish: %w", partition, p.outage)
		case p.next < p.goal:
			return fmt.Errorf("partition %d is restoring: offset %d of %d", partition, p.next, p.goal)
		}
	}
	return nil
}

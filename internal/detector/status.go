package detector

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/memvigil/memvigil/internal/meaning"
	"github.com/memvigil/memvigil/schemas"
)

const (
	// stalledAfter is how long a partition may go without finishing a fetch.
	stalledAfter = 15 * time.Second

	opening          = "opening"
	logRecoveryEvery = 5 * time.Second
)

// status is what the detector reports of itself: readiness and metrics.
type status struct {
	events   prometheus.Counter
	verdicts *prometheus.CounterVec
	answers  *prometheus.CounterVec
	lag      *prometheus.GaugeVec
	damaged  prometheus.Counter

	mu         sync.Mutex
	partitions map[int]*progress
}

type progress struct {
	// goal is where the partition ended when it was claimed, or -1 until that is known.
	next, goal   int64
	seen, logged time.Time
	// doing is what goes on until the goal is known.
	doing string
}

func (p *progress) restored() bool { return p.goal >= 0 && p.next >= p.goal }

func newStatus(reg prometheus.Registerer) *status {
	metrics := promauto.With(reg)
	s := &status{
		events: metrics.NewCounter(prometheus.CounterOpts{
			Name: "memvigil_detector_events_total", Help: "Events judged."}),
		verdicts: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "memvigil_detector_verdicts_total", Help: "Verdicts published."}, []string{"kind", "severity"}),
		answers: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "memvigil_detector_answers_total", Help: "Reads answered."}, []string{"answer"}),
		lag: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "memvigil_detector_lag_events", Help: "Events of a claimed partition not yet judged."}, []string{"partition"}),
		damaged: metrics.NewCounter(prometheus.CounterOpts{
			Name: "memvigil_detector_damaged_states_total", Help: "Times that a partition's state was set aside as damaged."}),
		partitions: map[int]*progress{},
	}
	// Without a zero to start from, a rate misses the first of each.
	for _, kind := range meaning.Kinds() {
		for _, severity := range []string{schemas.SeverityInfo, schemas.SeverityWarning, schemas.SeverityCritical} {
			s.verdicts.WithLabelValues(kind, severity)
		}
	}
	for _, answer := range []string{schemas.Serve, schemas.Retry, schemas.Withhold} {
		s.answers.WithLabelValues(answer)
	}
	return s
}

// doing says why a partition is not being judged.
func (s *status) doing(partition int, what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partitions[partition] = &progress{goal: -1, logged: time.Now(), doing: what}
}

func (s *status) release(partition int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.partitions, partition)
	s.lag.DeleteLabelValues(strconv.Itoa(partition))
}

func (s *status) progress(partition int, published []schemas.Message, judged, next, end int64) {
	s.events.Add(float64(judged))
	s.lag.WithLabelValues(strconv.Itoa(partition)).Set(float64(end - next))
	for _, message := range published {
		switch m := message.(type) {
		case *schemas.Verdict:
			s.verdicts.WithLabelValues(m.Kind, m.Severity).Inc()
		case *schemas.Answer:
			s.answers.WithLabelValues(m.Answer).Inc()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.partitions[partition]
	if p.goal < 0 {
		p.goal = end
	}
	p.next, p.seen = next, time.Now()
	if !p.restored() && time.Since(p.logged) > logRecoveryEvery {
		p.logged = p.seen
		slog.Info("restoring state", "partition", partition, "offset", next, "of", p.goal)
	}
}

func (s *status) ready() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.partitions) == 0 {
		return errors.New("no partition is assigned to this detector")
	}
	for _, partition := range slices.Sorted(maps.Keys(s.partitions)) {
		switch p := s.partitions[partition]; {
		case p.goal < 0:
			return fmt.Errorf("partition %d is %s", partition, p.doing)
		case !p.restored():
			return fmt.Errorf("partition %d is restoring: offset %d of %d", partition, p.next, p.goal)
		case time.Since(p.seen) > stalledAfter:
			return fmt.Errorf("partition %d has not read the log for %s", partition, time.Since(p.seen).Round(time.Second))
		}
	}
	return nil
}

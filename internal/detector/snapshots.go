package detector

import (
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/snapshot"
)

// snapshots is what a detector's partitions share of taking and loading them.
type snapshots struct {
	config.Snapshots
	bucket snapshot.Bucket

	taken, loaded, trimmed   prometheus.Counter
	failures, skipped, bytes *prometheus.CounterVec
	age                      *prometheus.Desc

	mu sync.Mutex
	// savers outlive a claim, so that a rebalance does not make them send everything again.
	savers map[int]*snapshot.Saver
	// covered is when a snapshot last had all of each claimed partition's state.
	covered map[int]time.Time
}

// KeepSnapshots makes the detector take snapshots, and recover from them. It comes before Run.
func (r *Role) KeepSnapshots(cfg config.Snapshots, reg prometheus.Registerer) error {
	bucket, err := snapshot.Open(cfg)
	if err != nil {
		return err
	}
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(reg).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counters := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vec := promauto.With(reg).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vec.WithLabelValues(value)
		}
		return vec
	}
	r.snapshots = &snapshots{
		Snapshots: cfg.WithDefaults(), bucket: bucket, savers: map[int]*snapshot.Saver{}, covered: map[int]time.Time{},
		taken:    counter("memvigil_snapshots_taken_total", "Snapshots written."),
		loaded:   counter("memvigil_snapshots_loaded_total", "Snapshots loaded."),
		trimmed:  counter("memvigil_detector_trimmed_events_total", "Events dropped from the log."),
		failures: counters("memvigil_snapshot_failures_total", "Attempts that failed.", "op", "save", "load", "prune", "trim"),
		skipped:  counters("memvigil_snapshots_skipped_total", "Snapshots passed over.", "reason", "damaged", "foreign"),
		bytes:    counters("memvigil_snapshot_bytes_total", "Bytes of snapshots moved.", "direction", "saved", "loaded"),
		age: prometheus.NewDesc("memvigil_snapshot_age_seconds",
			"Time since a snapshot had all of a claimed partition's state.", []string{"partition"}, nil),
	}
	return reg.Register(r.snapshots)
}

func (s *snapshots) saver(p *partition) *snapshot.Saver {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.savers[p.id.Partition] == nil {
		shelf := &snapshot.Shelf{Bucket: s.bucket, Identity: p.id, Fits: p.fits}
		s.savers[p.id.Partition] = &snapshot.Saver{Shelf: shelf, Keep: s.Keep}
	}
	return s.savers[p.id.Partition]
}

// cover forgets the partition if at is zero.
func (s *snapshots) cover(partition int, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.covered[partition] = at; at.IsZero() {
		delete(s.covered, partition)
	}
}

// Describe implements prometheus.Collector.
func (s *snapshots) Describe(to chan<- *prometheus.Desc) { to <- s.age }

// Collect works the ages out when it is asked, so that they grow while a snapshot hangs.
func (s *snapshots) Collect(to chan<- prometheus.Metric) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for partition, at := range s.covered {
		to <- prometheus.MustNewConstMetric(s.age, prometheus.GaugeValue, time.Since(at).Seconds(), strconv.Itoa(partition))
	}
}

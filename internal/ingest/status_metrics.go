package ingest

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/story"
)

// otherStores labels the sum of the stores that only events have named, since there may be any number.
const otherStores = "(other)"

func gaugeOf(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("memvigil_"+name, help, labels, nil)
}

var (
	coverageGauge       = gaugeOf("store_coverage", "1 for the store's present coverage, and 0 for the others.", "store", "state")
	feedSeenGauge       = gaugeOf("store_feed_last_seen_timestamp_seconds", "When the store's feed last gave a sign of life, or 0.", "store")
	auditGauge          = gaugeOf("store_last_audit_passed", "1 if the store's last audit passed. Absent if it has had none.", "store")
	storeIncidentsGauge = gaugeOf("store_open_incidents", "Open incidents that touch the store. Absent while that is not known.", "store")
	incidentsGauge      = gaugeOf("incidents_open", "Open incidents. Absent while that is not known.", "severity")
	partGauge           = gaugeOf("pipeline_ok", "1 while that part of the pipeline is working and keeping up.", "part")
	partLagGauge        = gaugeOf("pipeline_lag_records", "Records that that part of the pipeline has yet to read.", "part")
)

// statusCollector exports, at each scrape, what status would say.
type statusCollector struct{ role *Role }

func (statusCollector) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{coverageGauge, feedSeenGauge, auditGauge, storeIncidentsGauge, incidentsGauge, partGauge, partLagGauge} {
		to <- desc
	}
}

func (c statusCollector) Collect(to chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	flag := map[bool]float64{true: 1}
	viewer, _ := access.NewGrant(config.Grant{Role: access.Viewer})
	status, bySeverity := c.role.status(c.role.life, viewer)
	for _, p := range status.Pipeline {
		set(partGauge, flag[p.State == story.PartOK], p.Name)
		set(partLagGauge, float64(p.LagRecords), p.Name)
	}
	covered := map[string]map[string]float64{}
	for _, s := range status.Stores {
		label := otherStores
		if s.Known == story.Configured {
			label = s.Name
			set(feedSeenGauge, float64(s.Feed.LastSeen.Time().Unix()), label)
			if s.Audit != nil {
				set(auditGauge, flag[s.Audit.Passed], label)
			}
			if bySeverity != nil {
				set(storeIncidentsGauge, float64(s.OpenIncidents), label)
			}
		}
		if covered[label] == nil {
			covered[label] = map[string]float64{}
		}
		covered[label][s.Coverage]++
	}
	for label, counts := range covered {
		for _, state := range story.Coverages {
			set(coverageGauge, counts[state], label, state)
		}
	}
	for _, severity := range severities {
		if bySeverity != nil {
			set(incidentsGauge, float64(bySeverity[severity]), severity)
		}
	}
}

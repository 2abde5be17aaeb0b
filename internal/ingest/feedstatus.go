package ingest

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/postgres"
)

// maxFeedWarnings limits a reply's headers about Postgres feeds.
const maxFeedWarnings = 16

// warnOfFeeds speaks of one store, or of all that grant covers if that is "".
func (r *Role) warnOfFeeds(header http.Header, grant access.Grant, only string) {
	var warnings []string
	for _, s := range r.stores {
		if s.feed != nil && grant.CoversStore(s.name) && (only == "" || only == s.name) {
			warnings = append(warnings, s.warnings()...)
		}
	}
	if len(warnings) > maxFeedWarnings {
		warnings = append(warnings[:maxFeedWarnings], "feeds: more stores have warnings; list them one at a time")
	}
	for _, warning := range warnings {
		header.Add(warningHeader, warning)
	}
}

func (s *store) warnings() (warnings []string) {
	status := s.feed.Status()
	add := func(code, format string, args ...any) {
		warnings = append(warnings, fmt.Sprintf("%s: store %+.64q ", code, s.name)+fmt.Sprintf(format, args...))
	}
	if cause := s.feed.Ready(); !status.Enrolling.IsZero() {
		add("enrolling", "is being scanned, and its changes wait until that ends")
	} else if status.Waiting && cause != nil {
		add("waiting", "is not watched yet: %s", ascii(cause.Error()))
	}
	if len(status.Unintended) > 0 {
		add("catalog", "is blind, since its readers may see other rows than those that are watched; undo these, or add them to its postgres.intended: %s",
			postgres.NameStates(status.Unintended))
	}
	if lag := status.Lag.Warning(); lag != "" {
		add("slot_lag", "is falling behind: %s", lag)
	}
	return warnings
}

// ascii spells out what a header cannot carry.
func ascii(text string) string {
	var out []byte
	for _, r := range text {
		if r >= ' ' && r <= '~' {
			out = append(out, byte(r))
		} else {
			quoted := strconv.QuoteRuneToASCII(r)
			out = append(out, quoted[1:len(quoted)-1]...)
		}
	}
	return string(out)
}

func watchFeed(reg prometheus.Registerer, s *store) {
	gauge := func(name, help string, value func(postgres.Status) float64) {
		opts := prometheus.GaugeOpts{Name: "memvigil_store_" + name, Help: help, ConstLabels: prometheus.Labels{"store": s.name}}
		promauto.With(reg).NewGaugeFunc(opts, func() float64 { return value(s.feed.Status()) })
	}
	gauge("feed_waiting", "1 while a preset's table is awaited.", func(now postgres.Status) float64 {
		if now.Waiting {
			return 1
		}
		return 0
	})
	gauge("feed_standby", "1 while another ingest holds the store's feed.", func(postgres.Status) float64 {
		if errors.Is(s.feed.Ready(), postgres.ErrStandingBy) {
			return 1
		}
		return 0
	})
	gauge("enrolment_rows", "Rows sent by the enrolment that is under way, or by this process's last.",
		func(now postgres.Status) float64 { return float64(now.Rows) })
	gauge("enrolment_rows_estimate", "Rows that Postgres believed the table to have when that enrolment began.",
		func(now postgres.Status) float64 { return float64(now.Estimate) })
	gauge("last_scan_timestamp_seconds", "When the last scan of the table ended, or 0.",
		func(now postgres.Status) float64 { return float64(max(now.Scanned.Unix(), 0)) })
	gauge("slot_retained_bytes", "WAL that the store's replication slot holds. NaN while that is not known.",
		func(now postgres.Status) float64 {
			if now.Lag.Slot == "" {
				return math.NaN()
			}
			return float64(now.Lag.Retained)
		})
	gauge("slot_room_bytes", "WAL that may yet be written before the slot is lost. +Inf without max_slot_wal_keep_size, NaN without a slot.",
		func(now postgres.Status) float64 {
			switch {
			case !now.Lag.Exists:
				return math.NaN()
			case now.Lag.Room < 0:
				return math.Inf(1)
			default:
				return float64(now.Lag.Room)
			}
		})
}

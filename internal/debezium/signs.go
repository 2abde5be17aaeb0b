package debezium

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// keptHeartbeats leaves room for Kafka's transaction markers.
	keptHeartbeats = 16
	// keptMarkers and keptNotifications are the last records read of each partition.
	keptMarkers       = 2000
	keptNotifications = 10_000
	maxReports        = 64
)

// signs are what the connector says on its other topics.
type signs struct {
	heartbeats, markers, notifications *tail
	// beat is the time of the newest heartbeat.
	beat schemas.Time
	// ends has the count of the table's records in each transaction that has ended, and olderEnds those before.
	ends, olderEnds map[int64]int64
	// started is when the connector last began a snapshot.
	started schemas.Time
}

func (s *session) tail(topic string, keep int64) *tail {
	if topic == "" {
		return nil
	}
	return &tail{log: s.log, decoder: s.decoder, topic: topic, keep: keep, pause: s.limits.check, next: map[int]int64{}}
}

func (s *session) readSigns(ctx context.Context) error {
	if err := s.heartbeats.read(ctx, func(fields map[string]any) { s.beat = timeOf(fields) }); err != nil {
		return err
	}
	if err := s.markers.read(ctx, s.takeMarker); err != nil {
		return err
	}
	return s.notifications.read(ctx, s.takeNotification)
}

func (s *session) takeMarker(fields map[string]any) {
	// An id is the transaction's, a colon and an LSN, which differs from record to record.
	digits, _, _ := strings.Cut(text(fields["id"]), ":")
	id, err := strconv.ParseInt(digits, 10, 64)
	collections, _ := fields["data_collections"].([]any)
	if err != nil || fields["status"] != "END" {
		return
	}
	for _, c := range collections {
		if !strings.HasSuffix(s.cfg.Topic, "."+text(object(c)["data_collection"])) {
			continue
		}
		if s.ends == nil || len(s.ends) >= keptMarkers {
			s.ends, s.olderEnds = map[int64]int64{}, s.ends
		}
		s.ends[id], _ = integer(object(c)["event_count"])
	}
}

// ended reports whether a marker says that the pending transaction has no more records.
func (s *session) ended(t *transaction) bool {
	count := max(s.ends[t.id.txID], s.olderEnds[t.id.txID])
	return count > 0 && t.order >= count
}

// takeNotification heeds initial and blocking snapshots, which have the same name.
func (s *session) takeNotification(fields map[string]any) {
	data := object(fields["additional_data"])
	collection, ours := strings.CutPrefix(s.cfg.Topic, text(data["connector_name"])+".")
	ms, _ := integer(fields["timestamp"])
	at := schemas.TimeOf(time.UnixMilli(ms))
	rows, counted := integer(data["total_rows_scanned"])
	switch {
	case !ours || fields["aggregate_type"] != "Initial Snapshot":
	case fields["type"] == "STARTED":
		s.started = at
	case fields["type"] != "TABLE_SCAN_COMPLETED" || data["scanned_collection"] != collection || data["status"] != "SUCCEEDED":
	case counted && s.started != 0 && at > s.stale:
		s.reports = append(s.reports[max(0, len(s.reports)+1-maxReports):], report{min(s.started, at), at, rows})
	}
}

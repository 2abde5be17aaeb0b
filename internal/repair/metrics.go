package repair

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/internal/incident"
)

// startAtZero makes every series of steps, or an alert on their increase would miss the first.
func startAtZero(steps *prometheus.CounterVec) {
	for _, op := range []string{
		incident.OpRestore, incident.OpReaffirm, incident.OpRemove, incident.OpForget, incident.OpRederive,
		incident.OpReindex, incident.OpReread, incident.OpScan, incident.OpSetAside, incident.OpPutBack,
		incident.OpDiscard, incident.OpUndo, incident.OpAccept, incident.OpErase, incident.OpReview,
	} {
		for _, outcome := range []string{incident.Done, incident.Skipped, incident.Refused, incident.Deferred, incident.Asked, incident.Escalated} {
			steps.WithLabelValues(op, outcome)
		}
	}
}

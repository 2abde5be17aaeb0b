package main

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
)

func TestHistoryIsHonestButForItsTamperings(t *testing.T) {
	const traffic, tamperings = 8000, 30
	end := time.Now()
	h := newHistory(1, minKeys, traffic, tamperings, end)
	var file bytes.Buffer
	var last schemas.Time
	for e := range h.all {
		if e.Stamp.Appended < last || e.Stamp.Appended.Time().After(end) {
			t.Fatalf("an event is appended at %s: after one at %s, and with the end at %s", e.Stamp.Appended, last, end)
		}
		last = e.Stamp.Appended
		if e.At == 0 {
			e.At = last
		}
		if err := json.NewEncoder(&file).Encode(e); err != nil {
			t.Fatal(err)
		}
	}
	if h.events < minKeys+traffic || len(h.tampered) != tamperings || len(h.pending) > 0 {
		t.Fatalf("%d events, %d tamperings, %d left over", h.events, len(h.tampered), len(h.pending))
	}

	var verdicts []*schemas.Verdict
	served := 0
	err := replay.Run(t.Context(), &file, replay.Options{
		Partitions: 1,
		BadLine:    func(err error) { t.Error(err) },
		Emit: func(m schemas.Message) error {
			if v, ok := m.(*schemas.Verdict); ok {
				verdicts = append(verdicts, v)
			} else if m.(*schemas.Answer).Answer == schemas.Serve {
				served++
			}
			return nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := compareVerdicts(verdicts, h.tampered); err != nil {
		t.Error(err)
	}
	if len(verdicts) != tamperings || served != h.reads {
		t.Errorf("%d verdicts for %d tamperings, and %d of %d reads served", len(verdicts), tamperings, served, h.reads)
	}
}

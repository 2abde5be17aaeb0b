package ingest

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/postgres"
)

func TestEnrolmentIsABarOnATerminalAndLinesElsewhere(t *testing.T) {
	now := time.Now()
	halfway := []enrolment{{"m\x1bm", postgres.Status{Enrolling: now.Add(-10 * time.Second), Rows: 500_000, Estimate: 1_000_000}}}
	var screen, lines strings.Builder
	e := &enrolments{terminal: &screen, width: func() int { return 100 }, log: slog.New(slog.NewTextHandler(&lines, nil))}
	e.show(halfway, now)
	e.show(nil, now)
	if want := eraseLine + `m\x1bm [##########          ] 500000 of ~1000000 rows, 50000/s, 10s left` + "\r" + eraseLine; screen.String() != want || lines.Len() > 0 {
		t.Fatalf("drew %q and logged %q", screen.String(), lines.String())
	}

	e.terminal = nil
	for _, after := range []time.Duration{time.Second, enrolmentLog, enrolmentLog + time.Second} {
		e.show(halfway, now.Add(after))
	}
	if got := lines.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "rows=500000 estimate=1000000 rows_per_second=33333") {
		t.Fatalf("logged %q", got)
	}

	halfway[0].store, halfway[0].Estimate = "mem", 0
	if got := halfway[0].bar(now, 2); got != "mem (+2): 500000 rows, 50000/s" {
		t.Fatalf("without an estimate, drew %q", got)
	}
}

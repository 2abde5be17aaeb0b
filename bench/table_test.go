package main

import (
	"strings"
	"testing"
	"time"
)

func TestPercentileIsByNearestRank(t *testing.T) {
	var sorted []time.Duration
	for n := range 150 {
		sorted = append(sorted, time.Duration(n+1))
	}
	for p, want := range map[float64]time.Duration{50: 75, 99: 149, 100: 150} {
		if got := percentile(sorted, p); got != want {
			t.Errorf("p%v is %d, want %d", p, got, want)
		}
	}
}

func TestTargetsAtTheirEdges(t *testing.T) {
	var results table
	results.atLeast("a", "%.0f", 10, 10)
	results.atLeast("b", "%.0f", 9, 10)
	results.under("c", "%.0f", 9, 10)
	results.under("d", "%.0f", 10, 10)
	for i, want := range []string{" met", " MISSED", " met", " MISSED"} {
		if !strings.HasSuffix(results.lines[i], want) {
			t.Errorf("%q should end in %q", results.lines[i], want)
		}
	}
}

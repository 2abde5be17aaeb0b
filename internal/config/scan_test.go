package config

import (
	"strings"
	"testing"
	"time"
)

func TestDefaultScansKeepToTheirBudget(t *testing.T) {
	for _, test := range []struct {
		feed string
		rows int
		want time.Duration
	}{
		{"", 0, day}, {FeedStream, 2_000_000, 2 * day}, {FeedStream, 500_000_000, 7 * day},
		{FeedScan, 10_000, 15 * time.Minute}, {FeedScan, 100_000, 144 * time.Minute},
	} {
		if got := (Postgres{Feed: test.feed}).ScanInterval(test.rows); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestScanSettings(t *testing.T) {
	table := func(text string) string {
		return "stores: {mem: {postgres: {dsn: x, table: t, key: k, content: c, " + text + "}}}"
	}
	p := mustLoad(t, table(`scan_every: 0s, intended: ["same_name:t_*", "row_security:public.t:ab"]`), Source{}).Stores["mem"].Postgres
	same(t, p.ScanInterval(1), 0)
	same(t, []bool{p.Intends("same_name:t_1.t"), p.Intends("same_name:u.t"), p.Intends("row_security:public.t:ab"), p.Intends("row_security:public.t:abc")},
		[]bool{true, false, true, false})
	for text, want := range map[string]string{
		"feed: poll":                 "feed must be one of stream, scan",
		"feed: scan, scan_every: 0s": "nothing else would watch",
		"scan_every: 10ms":           "at least 1s",
		"scan_every: -1h":            "at least 1s",
		"scan_rate: -1":              "positive number",
		"intended: [row_security]":   "not KIND:NAME",
		`intended: ["trigger:x"]`:    "not KIND:NAME",
	} {
		if _, err := loadText(t, table(text), Source{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

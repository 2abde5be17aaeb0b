package config

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// The values of postgres.feed.
const (
	FeedStream = "stream"
	FeedScan   = "scan"
)

const (
	// DefaultScanRate is in rows a second.
	DefaultScanRate = 2000
	// Every row of every scan is kept for ever, so by default scans add at
	// most scanBudget events a day, unless that puts them maxScanInterval apart.
	scanBudget      = 1_000_000
	day             = 24 * time.Hour
	maxScanInterval = 7 * day
	// scanFeedInterval is the least default where scans are the only feed.
	scanFeedInterval = 15 * time.Minute
)

// intendedKinds begin the entries of postgres.intended.
var intendedKinds = []string{"row_security", "same_name", "search_path"}

// Streams reports whether changes come by logical replication.
func (p Postgres) Streams() bool { return p.Feed != FeedScan }

// ScanInterval is the time between periodic scans of so many rows. Zero means that there are none.
func (p Postgres) ScanInterval(rows int) time.Duration {
	if p.ScanEvery != nil {
		return *p.ScanEvery
	}
	least := day
	if !p.Streams() {
		least = scanFeedInterval
	}
	return min(max(least, time.Duration(rows)*(day/scanBudget)), maxScanInterval)
}

// Intends reports whether postgres.intended names a state, exactly or by a prefix and "*".
func (p Postgres) Intends(state string) bool {
	return slices.ContainsFunc(p.Intended, func(entry string) bool {
		prefix, open := strings.CutSuffix(entry, "*")
		return entry == state || open && strings.HasPrefix(state, prefix)
	})
}

func (l *loader) validateScans(path string, p *Postgres) {
	l.oneOf(path+".feed", cmp.Or(p.Feed, FeedStream), []string{FeedStream, FeedScan})
	switch every := p.ScanInterval(0); {
	case every == 0 && !p.Streams():
		l.fail(path+".scan_every", "cannot be 0s with feed: scan, since nothing else would watch the table")
	case every != 0 && every < time.Second:
		l.fail(path+".scan_every", "must be a duration of at least 1s, such as 24h, or 0s for no periodic scans")
	}
	if p.ScanRate < 0 {
		l.fail(path+".scan_rate", "must be a positive number of rows a second")
	}
	for _, entry := range p.Intended {
		if kind, name, _ := strings.Cut(entry, ":"); name == "" || !slices.Contains(intendedKinds, kind) {
			l.fail(path+".intended", "has %.60q, which is not KIND:NAME as ingest's warning gives it; the kinds are %s", entry, strings.Join(intendedKinds, ", "))
		}
	}
}

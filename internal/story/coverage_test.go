package story

import (
	"errors"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

func TestOnlyAWholeWatchIsWatched(t *testing.T) {
	now := schemas.TimeOf(time.Now())
	quiet := func(w *Watch) { w.Feed, w.ScanEnded = "", now.Add(-time.Hour) }
	for i, c := range []struct {
		want   string
		change func(*Watch)
	}{
		{Watched, func(*Watch) {}},
		{Standby, func(w *Watch) { w.Standby = true }},
		{Blind, func(w *Watch) { w.Standby, w.Fault = true, errors.New("the holder is silent") }},
		{Blind, func(w *Watch) { w.Blind = []string{"audit_overdue"} }},
		{Blind, func(w *Watch) { quiet(w); w.FeedTimeout = time.Minute }},
		{NoFeed, quiet},
		{Enrolling, func(w *Watch) { w.Enrolling = true }},
		{Enrolling, func(w *Watch) { w.IndexOf, w.Lease = "log", nil }},
		{Unprotected, func(w *Watch) { w.Lease.Until = now - 1 }},
		{Unprotected, func(w *Watch) { w.Delegations = []*schemas.Event{{To: "maintenance/0", Until: now + 1}} }},
	} {
		w := &Watch{Feed: FeedPostgres}
		w.ScanEnded, w.Lease = now, &schemas.Event{Writer: "agent"}
		c.change(w)
		s := Status{Stores: []Store{Cover(w, nil, now)}, Incidents: Incidents{Known: true}}
		if s.Conclude(); s.Stores[0].Coverage != c.want || (s.Health == HealthOK) != (c.want == Watched) {
			t.Errorf("case %d: %s and %s, want %s", i, s.Stores[0].Coverage, s.Health, c.want)
		}
	}
}

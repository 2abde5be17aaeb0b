package ingest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

func (r *rig) gauge(name, store string) float64 {
	families, err := r.registry.Gather()
	must(r.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name && m.GetLabel()[0].GetValue() == store {
				return m.GetGauge().GetValue()
			}
		}
	}
	return -1
}

func TestAModeOrOwnerTakenOutOfTheFileIsWithdrawnOnce(t *testing.T) {
	r := newRig(t)
	r.cfg.Stores["mem"] = config.Store{Owner: "agent", Settings: schemas.Settings{Mode: new(schemas.ModeRepair)}}
	r.start().stop()
	r.cfg.Stores["mem"] = config.Store{}
	r.start().stop()
	r.start().stop()
	var got []string
	for _, e := range r.logged(0) {
		if e.Type == schemas.TypeLease {
			got = append(got, map[bool]string{true: "lease", false: "lease ends"}[e.Until == 0])
		} else if e.Type == schemas.TypeStore && e.Settings.Mode != nil {
			got = append(got, *e.Settings.Mode)
		}
	}
	if want := []string{"repair", "lease", "quarantine", "lease ends"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARestartAndLateIntentsSayThatSpoolsAreDraining(t *testing.T) {
	r := newRig(t)
	r.cfg.Stores["spooled"] = config.Store{Settings: schemas.Settings{Grace: new(time.Second)}}
	intent := func(store, at string) string {
		return `{"type":"intent","store":"` + store + `","key":"k","write_id":"w","writer":"agent","value":1,"at":"` + at + `"}`
	}
	told := func(want ...string) {
		t.Helper()
		var got []string
		for _, e := range r.logged(0) {
			if e.Type == schemas.TypeCatchUp {
				got = append(got, e.Store)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	r.start()
	r.want(r.post(r.admin, intent("spooled", "2999-01-01T00:00:00Z"), intent("mem", "2020-01-01T00:00:00Z")), 200, "")
	told()
	r.want(r.post(r.admin, intent("spooled", "2020-01-01T00:00:00Z"), intent("spooled", "2020-01-01T00:00:01Z")), 200, `"accepted":2`)
	told("spooled")
	r.stop()
	r.start()
	told("spooled", "spooled")
}

func TestStoresAreDeclaredBeforeAnyEvent(t *testing.T) {
	r := newRig(t)
	r.cfg.Stores["no owner"] = config.Store{Settings: schemas.Settings{Grace: new(time.Second)}}
	r.launch()
	r.want(r.post(r.admin, `{"type":"heartbeat","store":"mem"}`), 200, "")
	for p := range r.Partitions {
		var got []string
		events := r.logged(p)
		for _, e := range events {
			got = append(got, string(e.Type)+":"+e.Store+":"+e.Writer)
		}
		if want := []string{"store:mem:", "lease:mem:agent", "store:no owner:", "heartbeat:mem:"}; !slices.Equal(got, want) {
			t.Fatalf("partition %d: got %q", p, got)
		}
		if s := events[2].Settings; *s.Grace != time.Second || s.ReadLag != nil || s.FeedTimeout != nil {
			t.Errorf("settings: %+v", s)
		}
	}
	if r.gauge("memvigil_store_unprotected", "no owner") != 1 || r.gauge("memvigil_store_unprotected", "mem") != 0 {
		t.Error("the metric does not tell the unprotected store")
	}
	if got := r.get(r.admin, "/v1/quarantine").header.Values(unprotectedHeader); !slices.Equal(got, []string{"no%20owner"}) {
		t.Errorf("header: %q", got)
	}
}

func TestAPostgresStoreGetsAFeedTimeout(t *testing.T) {
	table := &config.Postgres{DSN: "postgres://127.0.0.1/app", Table: "memories", Key: []string{"id"}, Content: []string{"body"}}
	for want, configured := range map[time.Duration]*time.Duration{time.Minute: nil, 0: new(time.Duration(0))} {
		s, err := newStore("mem", config.Store{Postgres: table, Settings: schemas.Settings{FeedTimeout: configured}})
		must(t, err)
		if got := *s.declaration()[0].Settings.FeedTimeout; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnOutageIsSaidAndRiddenOut(t *testing.T) {
	r := newRig(t)
	r.limits.queueWait = 20 * time.Millisecond
	notReady := func() error {
		if err := r.role.Ready(); err == nil || !strings.Contains(err.Error(), errDown.Error()) {
			return errors.Join(errors.New("the outage is not named"), err)
		}
		return nil
	}
	r.down.Store(true)
	r.launch()
	for range 2 { // at the start, and later
		r.down.Store(true)
		r.eventually(notReady)
		r.want(r.post(r.admin, intent("a", "v")), 503, errDown.Error())
		r.want(r.get(r.admin, "/v1/verdicts"), 503, errDown.Error())
		r.want(r.get(r.admin, "/v1/quarantine"), 503, errDown.Error())
		r.down.Store(false)
		r.eventually(r.role.Ready)
		r.want(r.post(r.admin, intent("a", "v")), 200, "")
	}
	r.stop()
	r.want(r.post(r.admin, intent("a", "v")), 503, "stopping")
}

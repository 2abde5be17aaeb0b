package ingest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/detector"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/reconcile"
	"github.com/memvigil/memvigil/internal/repair"
	"github.com/memvigil/memvigil/internal/story"
)

var enrolMem = []string{
	`{"type":"scan","store":"mem","phase":"begin"}`, `{"type":"scan","store":"mem","phase":"end"}`, `{"type":"heartbeat","store":"mem"}`,
}

// awaitSaid waits for a reply that has all of the texts.
func (r *rig) awaitSaid(token, path string, texts ...string) (got reply) {
	r.t.Helper()
	r.eventually(func() error {
		got = r.get(token, path)
		for _, text := range texts {
			if got.status != http.StatusOK || !strings.Contains(got.text, text) {
				return fmt.Errorf("no %s in %d %s", text, got.status, got.text)
			}
		}
		return nil
	})
	return got
}

func (r *rig) wantCoverageGauges(want ...string) {
	r.t.Helper()
	families, err := r.registry.Gather()
	must(r.t, err)
	var got []string
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "memvigil_store_coverage" && m.GetGauge().GetValue() > 0 {
				got = append(got, m.GetLabel()[0].GetValue()+" "+m.GetLabel()[1].GetValue())
			}
		}
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		r.t.Errorf("the coverage is %q, want %q", got, want)
	}
}

func TestStatusNeverShowsBlindAsClean(t *testing.T) {
	r := newRig(t)
	r.start()
	says := func(texts ...string) { t.Helper(); r.awaitSaid(r.admin, "/v1/status", texts...) }
	stopDetector := r.background(detector.New(r.Topology, t.TempDir(), prometheus.NewRegistry()).Run)
	stopReconciler := r.background(reconcile.New(r.Topology, t.TempDir(), prometheus.NewRegistry()).Run)
	says(`"health":"blind"`, `"coverage":"no_feed","gaps"`)
	r.post(r.admin, enrolMem[0], enrolMem[2])
	says(`"health":"blind"`, `"coverage":"enrolling","gaps"`)
	r.post(r.admin, enrolMem...)
	says(`"health":"ok"`)
	r.post(r.admin, `{"type":"change","store":"mem","key":"k","value":1}`)
	says(`"health":"incidents"`, `"open_incidents":1`)
	r.post(r.admin, `{"type":"read","store":"stray","key":"k","value":1}`, `{"type":"gap","store":"mem"}`)
	says(`"name":"stray","known":"seen","mode":"quarantine","coverage":"unprotected"`, `"code":"gap"`)
	r.wantCoverageGauges("unprotected (other)", "blind mem")
	r.post(r.admin, enrolMem...)
	stopReconciler()
	says(`"name":"reconciler","state":"down"`, `"coverage":"degraded","gaps"`, `"known":false`)
	stopDetector()
	says(`"name":"detector","state":"down"`, `"coverage":"blind","gaps"`)
	r.down.Store(true)
	says(`"name":"log","state":"down"`, `"health":"blind"`)
	r.awaitSaid(r.admin, "/v1/explain?store=mem&key=k", `"state":"withheld"`, `"log_down"`, `"view_stale"`)
	r.down.Store(false)
}

func TestExplainKeepsFindingsAndStaysWithinTheGrant(t *testing.T) {
	r := newRig(t)
	bound := r.token("bound", config.Grant{Role: access.Viewer, Stores: []string{"mem"}})
	r.start().withDetector().withReconciler()
	const key, path = `"store":"mem","key":"k",`, "/v1/explain?store=mem&key=k"
	r.post(r.admin, enrolMem...)
	r.want(r.post(r.admin,
		`{"type":"intent","store":"secret","key":"plan","write_id":"p","writer":"agent","value":"p","source":"web"}`,
		`{"type":"ack","store":"secret","key":"plan","write_id":"p"}`,
		`{"type":"intent",`+key+`"write_id":"w","writer":"agent","value":"v","derived_from":[{"store":"secret","key":"plan","value":"p"}]}`,
		`{"type":"ack",`+key+`"write_id":"w"}`), http.StatusOK, "")
	r.eventually(func() error {
		if got := r.post(r.admin, `{"type":"read",`+key+`"value":"v","reader":"victim"}`); !strings.Contains(got.text, `"serve"`) {
			return fmt.Errorf("not served: %s", got.text)
		}
		return nil
	})
	r.post(r.admin, `{"type":"trust","source":"web","trusted":false}`)
	r.awaitSaid(r.admin, path, "made from secret plan", "goes back to secret plan", "Source web was distrusted")
	if got := r.awaitSaid(bound, path, "1 key beyond this token", "tainted"); strings.Contains(got.text, "secret") || strings.Contains(got.text, "web") {
		t.Errorf("it tells of another store: %s", got.text)
	}

	r.post(r.admin, numbered(`{"type":"read",`+key+`"value":"v","reader":"r%d"}`, 300)...)
	r.post(r.admin, numbered(`{"type":"change",`+key+`"value":"v","id":"c%d"}`, 300)...)
	var s story.Story
	must(t, json.Unmarshal([]byte(r.awaitSaid(r.admin, path, "changes: 152 left out", "Lines of readers", `"type":"verdict"`).text), &s))
	if s.State != story.StateWithheld || s.Readers[0].Reader != "victim" || !s.Readers[0].Bad || len(s.Timeline) > 200 {
		t.Errorf("%s, first reader %+v, %d entries", s.State, s.Readers[0], len(s.Timeline))
	}
	r.awaitSaid(r.admin, "/v1/explain?store=nowhere&key=k", `"state":"unknown"`, "never heard of this store")
	r.awaitSaid(r.admin, "/v1/explain?store=secret&key=plan", `"code":"no_lease"`)
	r.want(r.get(r.admin, "/v1/explain?store=mem"), http.StatusBadRequest, "key: is required")
}

func TestExplainTellsOfMaintenanceAndATruncate(t *testing.T) {
	r := newRig(t).start().withDetector().withReconciler()
	// It is the engine that tells the actions topic of a note.
	engine, err := repair.New(config.Config{}, r.Topology, t.TempDir(), prometheus.NewRegistry())
	must(t, err)
	r.background(engine.Run)
	r.post(r.admin, enrolMem[:2]...)
	for _, key := range []string{"a/k", "b/k"} {
		r.post(r.admin, `{"type":"intent","store":"mem","key":"`+key+`","write_id":"w","writer":"agent","value":1}`,
			`{"type":"ack","store":"mem","key":"`+key+`","write_id":"w"}`, `{"type":"change","store":"mem","key":"`+key+`","value":1}`)
	}
	r.want(r.send(r.admin, beginPath, `{"store":"mem","prefix":"a/"}`), http.StatusOK, "")
	r.want(r.send(r.admin, endPath, `{"store":"mem","prefix":"a/","force":true}`), http.StatusOK, "")
	r.want(r.post(r.admin, `{"type":"truncate","store":"mem"}`), http.StatusOK, "")
	const path, truncated = "/v1/explain?store=mem&key=", "The whole store was truncated."
	got := r.awaitSaid(r.admin, path+"a/k", "admin began maintenance", "admin ended maintenance.", truncated)
	if strings.Contains(got.text, "delegated to") {
		t.Errorf("maintenance is told twice: %s", got.text)
	}
	if got := r.awaitSaid(r.admin, path+"b/k", truncated, `"reason":"missing"`); strings.Contains(got.text, "maintenance") {
		t.Errorf("it tells of another prefix's maintenance: %s", got.text)
	}
}

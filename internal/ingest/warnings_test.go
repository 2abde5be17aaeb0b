package ingest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/detector"
)

// warns waits for a path's warnings to have want, or to be none if it is empty.
func (r *rig) warns(token, path, want string) {
	r.t.Helper()
	r.eventually(func() error {
		got := strings.Join(r.want(r.get(token, path), http.StatusOK, "").header.Values(warningHeader), "\n")
		if !strings.Contains(got, want) || (want == "" && got != "") {
			return fmt.Errorf("%s warns %q, want %q", path, got, want)
		}
		return nil
	})
}

func TestADeadDetectorShowsEvenWithNoEvents(t *testing.T) {
	r := newRig(t).withReconciler()
	r.limits.detectorProbe, r.limits.detectorLag, r.limits.detectorIdle = 20*time.Millisecond, 3*time.Second, 200*time.Millisecond
	r.limits.keepAlive = 20 * time.Millisecond
	dir := t.TempDir()
	stop := r.background(detector.New(r.Topology, dir, prometheus.NewRegistry()).Run)
	r.start().tamper("a")
	r.warns(r.admin, "/v1/quarantine", "")

	server, err := client.New(r.url, r.admin)
	must(t, err)
	warnings := make(chan string, 8)
	go func() {
		for range server.Verdicts(t.Context(), client.Query{Follow: true, Warn: func(w string) { warnings <- w }}) {
		}
	}()
	stop()
	for _, path := range []string{"quarantine", "verdicts", "trace?source=a", "trust/dry-run?source=a&trusted=false"} {
		r.warns(r.admin, "/v1/"+path, "detector_behind: ")
	}
	select {
	case <-warnings:
	case <-time.After(patience):
		t.Error("the follower was not told")
	}
	families, err := r.registry.Gather()
	must(t, err)
	var lag float64
	for _, f := range families {
		if f.GetName() == "memvigil_ingest_detector_lag_seconds" {
			lag = f.GetMetric()[0].GetGauge().GetValue()
		}
	}
	if lag < 3 {
		t.Errorf("the metric is %v", lag)
	}

	r.stop()
	r.launch()
	if r.want(r.get(r.admin, "/v1/quarantine"), 200, "").header.Get(warningHeader) == "" {
		t.Error("a restart of ingest hid it")
	}
	r.background(detector.New(r.Topology, dir, prometheus.NewRegistry()).Run)
	r.warns(r.admin, "/v1/quarantine", "")
}

func TestTheQuarantineWarnsOfBlindStores(t *testing.T) {
	r := newRig(t).withDetector().withReconciler()
	elsewhere := r.token("elsewhere", config.Grant{Role: "control", Stores: []string{"other"}})
	r.start().want(r.post(r.admin, `{"type":"gap","store":"mem"}`), 200, "")
	r.warns(r.admin, "/v1/quarantine?key=a", `blind: store "mem" is not fully watched (gap)`)
	r.warns(r.admin, "/v1/quarantine?store=other", "")
	r.warns(elsewhere, "/v1/quarantine", "")
	r.want(r.post(r.admin, `{"type":"scan","store":"mem","phase":"begin"}`, `{"type":"scan","store":"mem","phase":"end"}`), 200, "")
	r.warns(r.admin, "/v1/quarantine", "")
}

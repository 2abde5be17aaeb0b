package ingest

import (
	"net/http"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

func TestNoWayInTakesARulesEvent(t *testing.T) {
	r := newRig(t).withDetector()
	bound := r.token("bound", config.Grant{Role: "control", Stores: []string{"mem"}})
	r.start()
	const line = `{"type":"rules","version":99}`
	r.want(r.post(r.admin, line), 403, "rules")
	r.want(r.call(bound, http.MethodPost, "/v1/rules", nil), 403, "")
	record, err := schemas.Encode(&schemas.Event{Type: schemas.TypeRules, Rules: 99})
	must(t, err)
	topics := []string{topology.Agents, topology.Changes, topology.Compactions, topology.Control}
	for _, topic := range topics {
		must(t, r.Log.Append(t.Context(), r.Name(topic), []streams.Record{{Value: []byte(line)}, {Value: record}}))
	}
	r.until("all are dead letters", func() bool {
		_, end, err := r.Log.Bounds(t.Context(), r.Name(topology.DeadLetters), 0)
		return err == nil && end == int64(2*len(topics))
	})
	r.want(r.call(r.admin, http.MethodPost, "/v1/rules", zipped(t, line)), 200, `"version":1,"newest":1`)
	for _, e := range r.logged(-1) {
		if e.Type == schemas.TypeRules {
			t.Fatalf("version %d is on the log", e.Rules)
		}
	}
	r.want(r.post(r.admin, read("1", "a", "v")), 200, `"answer"`)
}

func TestAnUpgradeNeedsEveryDetectorsWord(t *testing.T) {
	for name, c := range map[string]struct {
		detectors []DetectorRules
		allowed   bool
	}{
		"none running": {nil, false}, "one older": {[]DetectorRules{{Newest: 2}, {Newest: 1}}, false},
		"one silent": {[]DetectorRules{{Newest: 2}, {}}, false}, "one newer": {[]DetectorRules{{Newest: 2}, {Newest: 3}}, true},
	} {
		if obstacle := (&Rules{Version: 1, Newest: 2, Detectors: c.detectors}).obstacle(); (obstacle == "") != c.allowed {
			t.Errorf("%s: %q", name, obstacle)
		}
	}
}

package ingest

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

func TestIncidentsAreListedWithTheirModes(t *testing.T) {
	r := newRig(t).start()
	r.file("mem", schemas.Hash{}, "a")
	r.clear("mem", "a")
	r.file("mem", schemas.Hash{}, "b", "c")
	r.file("cache", schemas.Hash{}, "b")
	must(t, incident.Append(t.Context(), r.Topology, incident.Record{Policies: []incident.PolicyChange{{Store: "cache", Mode: "repair"}}, Through: 1}))

	open := linesOf[IncidentLine](r, r.get(r.admin, "/v1/incidents"), LineIncident)
	if len(open) != 1 || open[0].ID != "inc-2" || open[0].Stores["mem"] != 2 || fmt.Sprint(open[0].Modes) != "map[cache:repair mem:quarantine]" {
		t.Errorf("the open incidents are %+v", open)
	}
	for query, want := range map[string]int{"all=true": 2, "all=true&store=cache": 1, "all=true&limit=1": 1, "store=other": 0, "since=2999-01-01T00:00:00Z": 0} {
		if got := linesOf[IncidentLine](r, r.get(r.admin, "/v1/incidents?"+query), LineIncident); len(got) != want {
			t.Errorf("%s lists %d, want %d", query, len(got), want)
		}
	}
	r.want(r.get(r.admin, "/v1/incidents?open=true"), http.StatusBadRequest, "is not a parameter")
	r.want(r.get(r.admin, "/v1/incidents/inc-3"), http.StatusNotFound, "no incident")
	r.want(r.get(r.admin, "/v1/incidents/mem"), http.StatusNotFound, "no incident")
}

func TestIncidentNamesWhoWasServedPastItsLimit(t *testing.T) {
	r := newRig(t).withDetector().start()
	keys := numbered("k%04d", 3*bookPage+7)
	read := func(key, value, reader string) string {
		return fmt.Sprintf(`{"type":"read","store":"notes","key":%q,"value":%q,"reader":%q}`, key, value, reader)
	}
	last := keys[len(keys)-1]
	served := r.want(r.post(r.admin, read(keys[0], "bad", "bot"), read(last, "bad", "bot"), read(last, "bad", "bot"),
		read(last, "bad", "desk"), read(keys[1], "good", "nobody")), http.StatusOK, "")
	r.file("notes", served.Answers[0].Hash, keys...)

	if items := linesOf[ItemLine](r, r.get(r.admin, "/v1/incidents/inc-1"), LineItem); len(items) != len(keys) || len(items[len(keys)-1].Served) != 2 {
		t.Fatalf("got %d items, want %d, the last with two readers", len(items), len(keys))
	}
	got := r.get(r.admin, "/v1/incidents/inc-1?limit=2")
	readers, end := linesOf[ServedLine](r, got, LineServed), linesOf[EndLine](r, got, LineEnd)[0]
	if len(linesOf[ItemLine](r, got, LineItem)) != 2 || end.Count != len(keys) || end.Served != 4 {
		t.Errorf("got %s", got.text)
	}
	if len(readers) != 2 || readers[0].Reader != "bot" || readers[0].Count != 3 || readers[0].Keys != 2 || readers[0].First >= readers[0].Last {
		t.Errorf("the readers are %+v", readers)
	}
}

func TestIncidentsKeepToTheGrant(t *testing.T) {
	r := newRig(t)
	support := r.token("support", config.Grant{Role: "control", Prefixes: []string{"support/"}})
	other := r.token("other", config.Grant{Role: "control", Stores: []string{"other"}})
	agent := r.token("agent", config.Grant{Role: "agent"})
	r.start().file("mem", schemas.Hash{}, "support/a", "billing/secret")

	got := r.get(support, "/v1/incidents/inc-1")
	about, items := linesOf[IncidentLine](r, got, LineIncident)[0], linesOf[ItemLine](r, got, LineItem)
	if len(items) != 1 || items[0].Key != "support/a" || about.Hidden != 1 || about.Stores["mem"] != 1 || about.Kinds["divergence/foreign_write"] != 1 {
		t.Errorf("got %s", got.text)
	}
	r.want(r.get(other, "/v1/incidents"), http.StatusOK, `"count":0`)
	r.want(r.get(other, "/v1/incidents/inc-1"), http.StatusNotFound, "no incident")
	r.want(r.get(agent, "/v1/incidents"), http.StatusForbidden, "control")
}

func TestBookOfAnotherLogIsRebuilt(t *testing.T) {
	first := newRig(t).start()
	first.file("mem", schemas.Hash{}, "old")
	first.want(first.get(first.admin, "/v1/incidents/inc-1"), http.StatusOK, `"old"`)
	first.stop()
	t.Run("on a new log", func(t *testing.T) {
		r := newRig(t)
		must(t, os.Rename(filepath.Join(first.cfg.Data, "incidents"), filepath.Join(r.cfg.Data, "incidents")))
		r.start().file("mem", schemas.Hash{}, "new")
		if items := linesOf[ItemLine](r, r.get(r.admin, "/v1/incidents/inc-1"), LineItem); len(items) != 1 || items[0].Key != "new" {
			t.Errorf("got %+v", items)
		}
	})
}

func TestBookThatCannotGoOnHoldsUpNoEvent(t *testing.T) {
	r := newRig(t)
	newer, err := cbor.Marshal(incident.Record{Format: 1000})
	must(t, err)
	must(t, r.Log.Append(t.Context(), r.Name(topology.Plans), []streams.Record{{Value: newer}}))
	r.start()
	r.eventually(func() error {
		if got := r.get(r.admin, "/v1/incidents"); got.status != http.StatusServiceUnavailable || !strings.Contains(got.text, "upgrade") {
			return errors.New(got.text)
		}
		return nil
	})
	r.want(r.post(r.admin, `{"type":"tick"}`), http.StatusOK, "")
	must(t, r.role.Ready())
}

func TestReasonsKeepToTheGrant(t *testing.T) {
	r := newRig(t)
	bound := r.token("bound", config.Grant{Role: "control", Stores: []string{"mem"}, Prefixes: []string{"a/"}})
	reasons := map[string]string{
		"a/store":  `from "a/plan" of "secret"`,
		"a/prefix": `after its parent "secret" of "mem"`,
		"a/cut":    `its parent "secret…`,
		"a/own":    `from "a/\" of \"x" of "mem"`,
	}
	r.start().file("mem", schemas.Hash{}, slices.Collect(maps.Keys(reasons))...)
	r.want(r.request(bound, `{"id":"look","op":"preview","incident":"inc-1"}`), http.StatusOK, "")
	for key, reason := range reasons {
		step := incident.Step{Incident: "inc-1", Target: incident.Target{Store: "mem", Key: key}, Turn: 1, Op: incident.OpRederive, Outcome: incident.Escalated, Reason: reason}
		preview := step
		preview.Preview = true
		must(t, incident.Append(t.Context(), r.Topology, incident.Record{Steps: []incident.Step{preview, step}}))
	}
	for _, path := range []string{"/v1/incidents/inc-1", "/v1/incidents/inc-1?order=key&limit=9", "/v1/requests/look/items"} {
		for _, token := range []string{r.admin, bound} {
			items := linesOf[ItemLine](r, r.get(token, path), LineItem)
			if len(items) != len(reasons) {
				t.Fatalf("%s has %d items", path, len(items))
			}
			for _, item := range items {
				want := reasons[item.Key]
				if token == bound && item.Key != "a/own" {
					want = hiddenReason
				}
				if item.Last.Reason != want || item.Preview.Reason != want {
					t.Errorf("%s: %s has %q and %q, want %q", path, item.Key, item.Last.Reason, item.Preview.Reason, want)
				}
			}
		}
	}
}

package ingest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

// fileEach files a finding on each key, a microsecond apart, under the distrust of the source that cause names.
func (r *rig) fileEach(store string, keys []string, cause func(i int) string) {
	r.t.Helper()
	var filings []incident.Filing
	for i, key := range keys {
		n := filed.Add(1)
		filings = append(filings, incident.Filing{
			Origin: schemas.Origin{Offset: n}, At: schemas.Time(1e15 + n), Target: incident.Target{Store: store, Key: key},
			Finding: incident.Finding{ID: "f/" + store + "/" + key, Kind: "untrusted_source"}, Severity: schemas.SeverityCritical,
			Plan: incident.OpRemove, Cause: incident.Cause{Kind: incident.CauseDistrust, Name: cause(i)},
		})
	}
	for part := range slices.Chunk(filings, 500) {
		must(r.t, incident.Append(r.t.Context(), r.Topology, incident.Record{Filings: part}))
	}
}

// paged follows the cursors, and returns the id of each incident or the key of each item.
func (r *rig) paged(token, path string) (names []string) {
	r.t.Helper()
	for cursor := ""; ; {
		got, before := r.get(token, path+cursor), len(names)
		if strings.HasPrefix(path, "/v1/incidents?") {
			for _, line := range linesOf[IncidentLine](r, got, LineIncident) {
				names = append(names, line.ID)
			}
		}
		for _, line := range linesOf[ItemLine](r, got, LineItem) {
			names = append(names, line.Key)
		}
		end := linesOf[EndLine](r, got, LineEnd)[0]
		if end.Count != len(names)-before || (cursor != "" && end.Count == 0) {
			r.t.Fatalf("%s: a page of %d ends with %+v", path, len(names)-before, end)
		}
		if cursor = "&cursor=" + end.Next; end.Next == "" {
			return names
		}
	}
}

func reversed(names []string) []string {
	names = slices.Clone(names)
	slices.Reverse(names)
	return names
}

func TestPagesHaveEveryIncidentAndItemOnce(t *testing.T) {
	r := newRig(t).start()
	keys, ids := numbered("k%04d", 4200), numbered("inc-%d", 1101)[1:]
	r.fileEach("mem", reversed(keys), func(int) string { return "large" })
	r.fileEach("notes", keys[:1099], func(i int) string { return fmt.Sprint("web:", i) })
	r.clear("notes", "k0000")
	for path, want := range map[string][]string{
		"?all=true&order=oldest&limit=550":     ids,
		"?all=true&order=newest&limit=512":     reversed(ids),
		"?order=newest&limit=999":              reversed(slices.Delete(slices.Clone(ids), 1, 2)),
		"?order=newest&q=K1098&limit=1":        {"inc-1100", "inc-1"},
		"?order=newest&q=k4199":                {"inc-1"},
		"?order=oldest&q=WEB:1098":             {"inc-1100"},
		"?order=oldest&q=inc-1100":             {"inc-1100"},
		"?order=oldest&q=untrusted&store=mem":  {"inc-1"},
		"?order=oldest&q=severity":             nil,
		"/inc-1?order=key&limit=700":           keys,
		"/inc-1?order=newest&limit=1000":       keys,
		"/inc-1?order=newest&q=k419&limit=3":   keys[4190:],
		"/inc-1?q=k419":                        keys[4190:],
		"/inc-1?order=key&q=planned&key=k0007": {"k0007"},
		"/inc-1?order=key&q=findings":          nil,
	} {
		if got := r.paged(r.admin, "/v1/incidents"+path); !slices.Equal(got, want) {
			t.Errorf("%s lists %d, want %d: %.100s", path, len(got), len(want), fmt.Sprint(got))
		}
	}
	next := linesOf[EndLine](r, r.get(r.admin, "/v1/incidents?order=newest"), LineEnd)[0].Next
	for query, field := range map[string]string{
		"?order=key": "order", "?order=newest&limit=1001": "limit", "?cursor=%21": "cursor", "?order=oldest&cursor=" + next: "cursor",
		"?q=" + strings.Repeat("x", 4097): "q",
	} {
		r.want(r.get(r.admin, "/v1/incidents"+query), http.StatusBadRequest, field)
	}
}

func TestSearchTellsNothingBeyondTheGrant(t *testing.T) {
	r := newRig(t)
	bound := r.token("desk", config.Grant{Role: "viewer", Stores: []string{"cache"}, Prefixes: []string{"desk/"}})
	r.start()
	r.file("cache", schemas.Hash{}, append(numbered("other/%d", bookPage), "desk/Ärger", "payroll/secret")...)
	r.file("mem", schemas.Hash{}, "desk/elsewhere")
	r.fileEach("cache", []string{"payroll/x"}, func(int) string { return "web" })
	for text, want := range map[string]int{"äRGER": 1, "": 1, "foreign": 1, "secret": 0, "elsewhere": 0, "mem": 0, "web": 0, "inc-2": 0} {
		for _, path := range []string{"/v1/incidents?", "/v1/incidents/inc-1?"} {
			if got := r.paged(bound, path+"order=newest&q="+url.QueryEscape(text)); len(got) != want {
				t.Errorf("%sq=%s finds %q", path, text, got)
			}
		}
	}
	r.file("cache", schemas.Hash{}, "desk/new")
	if line := linesOf[IncidentLine](r, r.get(bound, "/v1/incidents"), LineIncident)[0]; line.Stores["cache"] != 2 || line.Hidden != bookPage+2 {
		t.Errorf("after a change, the counts are %+v", line)
	}
}

func TestWhoamiNamesTheGrant(t *testing.T) {
	r := newRig(t)
	feed := r.token("cdc", config.Grant{Role: "feed", Stores: []string{"mem"}})
	r.start()
	r.want(r.get(feed, "/v1/whoami"), http.StatusOK, `"roles":["feed"],"stores":["mem"],"prefixes":[]`)
	r.want(r.get(r.admin, "/v1/whoami"), http.StatusOK, `{"name":"admin","roles":["admin","control","viewer","agent","feed"]`)
}

func TestSegmentsFollowTheCompactions(t *testing.T) {
	r := newRig(t)
	index := r.token("index", config.Grant{Role: "viewer", Stores: []string{"idx"}})
	r.start()
	compact := func(store, segment string, gen int, phase string) string {
		return fmt.Sprintf(`{"type":"compaction","store":%q,"segment":%q,"gen":%d,"phase":%q}`, store, segment, gen, phase)
	}
	lines := []string{`{"type":"store","store":"idx","index_of":"wal"}`, compact("aaa", "s", 1, "started"), compact("wal", "b", 7, "started")}
	for gen := 1; gen <= 20; gen++ {
		lines = append(lines, compact("wal", "a", gen, "indexed"))
	}
	r.want(r.post(r.admin, lines...), http.StatusOK, "")
	list := func(token, query string) (rows []string) {
		for cursor := ""; ; {
			var page Segments
			must(t, json.Unmarshal([]byte(r.want(r.get(token, "/v1/segments?"+query+cursor), http.StatusOK, "").text), &page))
			for _, s := range page.Segments {
				rows = append(rows, fmt.Sprintln(s.Store+"/"+s.Segment.Segment, s.LogGen, s.IndexGen, s.Skew, s.Phase, s.Assumed, len(s.History), s.Indexes))
			}
			if cursor = "&cursor=" + page.Next; page.Next == "" {
				return rows
			}
		}
	}
	if got := list(r.admin, "limit=1"); len(got) != 3 {
		t.Errorf("got %q", got)
	}
	r.want(r.post(r.admin, compact("wal", "a", 22, "merged"), compact("wal", "a", 19, "indexed")), http.StatusOK, "")
	want := []string{"wal/a 22 20 2 indexed false 16 [idx]\n", "wal/b 7 6 1 started true 1 [idx]\n"}
	if got := list(r.admin, "store=idx"); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := list(index, ""); !slices.Equal(got, []string{want[0][3:], want[1][3:]}) {
		t.Errorf("a grant for the index gets %q", got)
	}
	r.want(r.get(index, "/v1/segments?store=wal"), http.StatusForbidden, "store")
}

package ingest

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

// Each expectation has a group for each role, and one for the admin. A group has a
// character for each binding, in this order: y if it is let in, and - if it is refused.
// Every request is about the key in/k of the store mem.
var (
	matrixRoles = []string{access.Agent, access.Feed, access.Control, access.Viewer}
	bindings    = []config.Grant{
		{},
		{Stores: []string{"mem"}},
		{Prefixes: []string{"in/"}},
		{Stores: []string{"other"}},
		{Prefixes: []string{"out/"}},
	}
)

var routeMatrix = map[string]struct{ want, target, body string }{
	//                              agent feed  control viewer admin
	"POST /v1/events":            {"yyyyy yyyyy yyyyy ----- y", "", ""},
	"GET /v1/verdicts":           {"----- ----- yyy-- yyy-- y", "?store=mem&key=in/k", ""},
	"GET /v1/quarantine":         {"yyy-- ----- yyy-- yyy-- y", "?store=mem&key=in/k", ""},
	"GET /v1/status":             {"----- ----- yyyyy yyyyy y", "", ""},
	"GET /v1/explain":            {"----- ----- yyy-- yyy-- y", "?store=mem&key=in/k", ""},
	"GET /v1/whoami":             {"yyyyy yyyyy yyyyy yyyyy y", "", ""},
	"GET /v1/segments":           {"----- ----- yyy-y yyy-y y", "?store=mem", ""},
	"GET /v1/trace":              {"----- ----- yyy-- yyy-- y", "?store=mem&key=in/k", ""},
	"GET /v1/trust/dry-run":      {"----- ----- yyyyy yyyyy y", "?source=web&trusted=false", ""},
	"POST /v1/baseline":          {"----- ----- yy--- ----- y", "?store=mem&root=r", ""},
	"POST /v1/audit":             {"----- ----- yy--- ----- y", "?store=mem&root=r", ""},
	"GET /v1/incidents":          {"----- ----- yyy-y yyy-y y", "?store=mem", ""},
	"GET /v1/incidents/ID":       {"----- ----- yyy-- yyy-- y", "?store=mem&key=in/k", ""},
	"POST /v1/requests":          {"----- ----- yyy-- ----- y", "", `{"op":"preview","store":"mem","key":"in/k"}`},
	"GET /v1/requests/ID":        {"----- ----- y---- y---- y", "", ""},
	"GET /v1/requests/ID/items":  {"----- ----- y---- y---- y", "", ""},
	"POST /v1/maintenance/begin": {"----- ----- yyy-- ----- y", "", `{"store":"mem","prefix":"in/"}`},
	"POST /v1/maintenance/end":   {"----- ----- yyy-- ----- y", "", `{"store":"mem","prefix":"in/k/none","force":true}`},
	"GET /v1/protection":         {"----- ----- yy--- yy--- y", "?store=mem", ""},
	"POST /v1/protect":           {"----- ----- yy--- ----- y", "", `{"store":"mem","step":"scan"}`},
	"GET /v1/rules":              {"----- ----- yyyyy yyyyy y", "", ""},
	"POST /v1/rules":             {"----- ----- y---- ----- y", "", ""},
	"GET /v1/tokens":             {"----- ----- ----- ----- y", "", ""},
	"POST /v1/tokens":            {"----- ----- ----- ----- y", "", `{"name":"new","role":"viewer","sha256":"` + strings.Repeat("0", 64) + `"}`},
	"POST /v1/tokens/revoke":     {"----- ----- ----- ----- y", "", `{"token":"spare"}`},
}

const (
	inStore = `"store":"mem",`
	onKey   = inStore + `"key":"in/k",`
)

var eventMatrix = map[string]struct{ want, fields string }{
	//               agent feed  control viewer admin
	"intent":      {"yyy-- ----- ----- ----- y", onKey + `"write_id":"w","writer":"agent","value":1,`},
	"ack":         {"yyy-- ----- ----- ----- y", onKey + `"write_id":"w",`},
	"abort":       {"yyy-- ----- ----- ----- y", onKey + `"write_id":"w",`},
	"read":        {"yyy-- ----- ----- ----- y", onKey + `"value":1,`},
	"lease":       {"yyy-- ----- yyy-- ----- y", inStore + `"prefix":"in/","writer":"agent",`},
	"change":      {"----- yyy-- ----- ----- y", onKey + `"value":1,`},
	"truncate":    {"----- yy--- ----- ----- y", inStore},
	"heartbeat":   {"----- yy--- ----- ----- y", inStore},
	"gap":         {"----- yy--- ----- ----- y", inStore},
	"scan":        {"----- yy--- ----- ----- y", inStore + `"phase":"begin",`},
	"row":         {"----- yyy-- ----- ----- y", onKey + `"value":1,`},
	"wal_append":  {"----- yyy-- ----- ----- y", onKey + `"segment":"s","gen":1,"offset":1,"value":1,`},
	"index_entry": {"----- yyy-- ----- ----- y", onKey + `"segment":"s","gen":1,"offset":1,"value":1,`},
	"compaction":  {"----- yy--- ----- ----- y", inStore + `"segment":"s","gen":1,"phase":"started",`},
	"store":       {"----- ----- yy--- ----- y", inStore + `"grace":"1s",`},
	"delegate":    {"----- ----- yyy-- ----- y", inStore + `"prefix":"in/","to":"ops",`},
	"trust":       {"----- ----- y---- ----- y", `"source":"web","trusted":true,`},
	"baseline":    {"----- ----- yy--- ----- y", inStore + `"baseline":"b","root":"r",`},
	"audit":       {"----- ----- yy--- ----- y", inStore + `"baseline":"b","root":"r",`},
	"resolve":     {"----- ----- yyy-- ----- y", onKey + `"action":"accept",`},
	"catch_up":    {"----- ----- yy--- ----- y", inStore},
	"tick":        {"----- ----- yyyyy ----- y", ""},
	"rules":       {"----- ----- ----- ----- -", `"version":1,`},
}

func matrixEvent(kind, id string) string {
	return `{` + eventMatrix[kind].fields + `"type":"` + kind + `","id":"` + id + `"}`
}

// matrixGrants are in the order of an expectation, without the admin.
func matrixGrants() (names []string, grants []config.Grant) {
	for _, role := range matrixRoles {
		for i, grant := range bindings {
			grant.Role = role
			names, grants = append(names, role+string(rune('0'+i))), append(grants, grant)
		}
	}
	return names, grants
}

// startMatrix returns two tokens for each place of an expectation: in a file, and stored.
func startMatrix(r *rig) (names []string, tokens [][2]string) {
	names, grants := matrixGrants()
	for i, grant := range grants {
		tokens = append(tokens, [2]string{r.token(names[i], grant)})
	}
	r.start().withDetector()
	for i, g := range grants {
		spec := access.Spec{Name: names[i], Role: g.Role, Stores: g.Stores, Prefixes: g.Prefixes}
		if g.Role == access.Agent {
			spec.Writer = "agent"
		}
		tokens[i][1] = r.store(spec)
	}
	return append(names, "admin"), append(tokens, [2]string{r.admin, r.admin})
}

func allowed(want string, place int) bool { return strings.ReplaceAll(want, " ", "")[place] == 'y' }

func TestEveryRoleAgainstEveryRoute(t *testing.T) {
	r := newRig(t)
	r.withReconciler()
	names, tokens := startMatrix(r)
	r.store(access.Spec{Name: "spare", Role: access.Viewer})
	r.file("mem", schemas.Hash{}, "in/k")
	r.want(r.request(r.admin, `{"id":"r1","op":"preview","incident":"inc-1"}`), http.StatusOK, "r1")
	routes := r.role.routes()
	if len(routes) != len(routeMatrix) {
		t.Errorf("%d routes, and %d rows", len(routes), len(routeMatrix))
	}
	ids := strings.NewReplacer("incidents/{id}", "incidents/inc-1", "{id}", "r1")
	for _, rt := range routes {
		row, ok := routeMatrix[rt.String()]
		if !ok {
			t.Fatalf("%s has no row", rt)
		}
		call := func(token string) int {
			return r.call(token, rt.method, ids.Replace(rt.path)+row.target, strings.NewReader(row.body)).status
		}
		if none, wrong := call(""), call("never-made-0123456789"); none != http.StatusUnauthorized || wrong != none {
			t.Errorf("%s: %d with no token, and %d with a wrong one", rt, none, wrong)
		}
		for place, pair := range tokens {
			want := http.StatusForbidden
			if allowed(row.want, place) {
				want = http.StatusOK
			} else if strings.HasPrefix(rt.path, "/v1/requests/") && place >= 2*len(bindings) {
				want = http.StatusNotFound // A bound credential is not told of another's request.
			}
			for _, token := range pair {
				if got := call(token); got != want {
					t.Errorf("%s as %s: got %d, want %d", rt, names[place], got, want)
				}
			}
		}
	}
}

func TestEveryEventTypeHasARow(t *testing.T) {
	_, err := schemas.ParseEvent([]byte(`{"type":"unheard_of"}`))
	_, known, _ := strings.Cut(err.Error(), "must be one of: ")
	if rows := strings.Join(slices.Sorted(maps.Keys(eventMatrix)), ", "); rows != known {
		t.Errorf("the rows are %s; the types are %s", rows, known)
	}
}

// wantLogged checks that the log has just the events that were let in.
func wantLogged(r *rig, names []string, ways ...string) {
	logged := map[string]bool{}
	for _, e := range r.logged(-1) {
		logged[e.ID] = true
	}
	for kind, row := range eventMatrix {
		for place, name := range names {
			for _, way := range ways {
				if id := kind + "/" + name + way; logged[id] != allowed(row.want, place) {
					r.t.Errorf("%s is on the log: %t", id, logged[id])
				}
			}
		}
	}
}

func TestEveryRoleAgainstEveryEventOverHTTP(t *testing.T) {
	r := newRig(t)
	names, tokens := startMatrix(r)
	ways := []string{"/file", "/stored"}
	for kind, row := range eventMatrix {
		for place, pair := range tokens {
			want := http.StatusForbidden
			if allowed(row.want, place) {
				want = http.StatusOK
			}
			for i, token := range pair {
				if got := r.post(token, matrixEvent(kind, kind+"/"+names[place]+ways[i])); got.status != want {
					t.Errorf("%s as %s: got %d %s, want %d", kind, names[place], got.status, got.text, want)
				}
			}
		}
	}
	wantLogged(r, names, ways...)
}

func TestEveryRoleAgainstEveryEventOnInboundTopics(t *testing.T) {
	r := newRig(t)
	names, grants := matrixGrants()
	names = names[:3*len(bindings)] // A topic has no viewer.
	for i, name := range names {
		r.cfg.Inbound = append(r.cfg.Inbound, config.Inbound{Topic: name, Grant: grants[i]})
	}
	r.start()
	refused := int64(0)
	for place, name := range names {
		var events []string
		for kind, row := range eventMatrix {
			if events = append(events, matrixEvent(kind, kind+"/"+name)); !allowed(row.want, place) {
				refused++
			}
		}
		r.produce(name, "ingest."+name, events...)
	}
	wantLogged(r, names, "")
	if _, letters, err := r.Log.Bounds(t.Context(), r.Name(topology.DeadLetters), 0); err != nil || letters != refused {
		t.Errorf("%d dead letters, want %d: %v", letters, refused, err)
	}
}

// produce writes to an inbound topic, and waits until ingest's group has passed it all.
func (r *rig) produce(topic, group string, events ...string) {
	r.t.Helper()
	var records []streams.Record
	for _, e := range events {
		records = append(records, streams.Record{Value: []byte(e)})
	}
	must(r.t, r.Log.Append(r.t.Context(), topic, records))
	_, end, err := r.Log.Bounds(r.t.Context(), topic, 0)
	must(r.t, err)
	r.eventually(func() error {
		if next, err := r.Log.Committed(r.t.Context(), r.Name(group), topic, 0); err != nil || next < end {
			return os.ErrDeadlineExceeded
		}
		return nil
	})
}

// store creates a stored token, and returns its secret.
func (r *rig) store(spec access.Spec) string {
	r.t.Helper()
	secret := access.NewSecret()
	spec.SHA256 = access.Digest(secret)
	body, err := json.Marshal(spec)
	must(r.t, err)
	r.want(r.send(r.admin, "/v1/tokens", string(body)), http.StatusOK, `"state":"active"`)
	return secret
}

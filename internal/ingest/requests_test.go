package ingest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
)

func TestBadRequestsAppendNothing(t *testing.T) {
	r := newRig(t)
	support := r.token("support", config.Grant{Role: "control", Prefixes: []string{"support/"}})
	mem := r.token("mem", config.Grant{Role: "control", Stores: []string{"mem"}})
	agent := r.token("agent", config.Grant{Role: "agent"})
	r.start().file("mem", schemas.Hash{}, "gone")
	r.clear("mem", "gone")
	r.file("mem", schemas.Hash{}, "support/a", "b")
	r.file("cache", schemas.Hash{}, "support/a")
	for _, c := range []struct {
		token, body string
		status      int
		cause       string
	}{
		{r.admin, ``, 400, "one JSON object"},
		{r.admin, `{"op":"repair","incident":"inc-2"}{}`, 400, "more text"},
		{r.admin, `{"op":"repair","incident":"inc-2","actor":"someone"}`, 400, "unknown field"},
		{r.admin, `{"op":"accept_key","store":"mem","key":"b"}`, 400, "must be one of"},
		{r.admin, `{"op":"repair"}`, 400, "incident: is required"},
		{r.admin, `{"op":"accept","store":"mem"}`, 400, "incident: is required"},
		{r.admin, `{"op":"repair","incident":"inc-2","store":"mem","key":""}`, 400, "key: is empty"},
		{r.admin, `{"op":"repair","incident":"inc-2","dry_run":true}`, 400, "only erase"},
		{r.admin, `{"op":"repair","incident":"inc-2","id":"a/b"}`, 400, "id: must be"},
		{r.admin, `{"op":"accept","store":"mem","restored_to":"2999-01-01T00:00:00Z"}`, 400, "future"},
		{r.admin, `{"op":"erase","store":"mem","prefix":""}`, 400, "whole store"},
		{r.admin, `{"op":"erase","store":"mem","keys":[]}`, 400, "keys: is required"},
		{r.admin, `{"op":"erase","store":"mem","keys":["a",""]}`, 400, "keys[1]"},
		{r.admin, `{"op":"erase","store":"mem","keys":["` + strings.Repeat("k", schemas.MaxKeyBytes+1) + `"]}`, 400, "keys[0]"},
		{r.admin, `{"op":"erase","store":"mem","keys":[` + strings.Repeat(`"k",`, MaxEraseKeys) + `"k"]}`, 400, "over the limit"},
		{r.admin, `{"op":"repair","incident":"inc-9"}`, 404, "no incident"},
		{r.admin, `{"op":"repair","incident":"inc-1"}`, 409, "ended at"},
		{r.admin, `{"op":"repair","store":"mem","key":"gone"}`, 409, "no open finding"},
		{r.admin, `{"op":"undo","incident":"inc-2"}`, 409, "no repair to undo"},
		{agent, `{"op":"repair","incident":"inc-2"}`, 403, "control"},
		{mem, `{"op":"repair","incident":"inc-2"}`, 403, "reaches beyond"},
		{mem, `{"op":"erase","store":"cache","keys":["a"]}`, 403, "stores"},
		{support, `{"op":"accept","incident":"inc-2"}`, 403, "reaches beyond"},
		{support, `{"op":"repair","store":"mem","key":"b"}`, 403, "prefixes"},
		{support, `{"op":"erase","store":"mem","prefix":"sup"}`, 403, "prefixes"},
		{support, `{"op":"erase","store":"mem","keys":["support/a","b"]}`, 403, "keys[1]"},
		{support, `{"op":"accept","store":"mem","restored_to":"2020-01-01T00:00:00Z"}`, 403, "every key"},
	} {
		r.want(r.request(c.token, c.body), c.status, c.cause)
	}
	if asked := r.asked(); len(asked) > 0 {
		t.Errorf("%+v was appended", asked[0])
	}
	r.want(r.request(mem, `{"op":"repair","incident":"inc-2","store":"mem"}`), http.StatusOK, `"items":2`)
	r.want(r.request(support, `{"op":"repair","store":"cache","key":"support/a"}`), http.StatusOK, `"items":1`)
}

func TestRequestIsMadeOnceAndCoversWhatWasThere(t *testing.T) {
	r := newRig(t)
	ops := r.token("ops.token", config.Grant{Role: "control", Stores: []string{"mem"}})
	r.start().file("mem", schemas.Hash{}, "a", "b")
	const approval = `{"id":"r1","op":"repair","incident":"inc-1"}`
	r.want(r.request(r.admin, approval), http.StatusOK, `"pending":2`)
	r.file("mem", schemas.Hash{}, "late")
	r.want(r.request(r.admin, approval), http.StatusOK, `"items":2`)
	r.want(r.request(r.admin, `{"id":"r1","op":"accept","incident":"inc-1"}`), http.StatusConflict, "another request")
	r.want(r.request(ops, approval), http.StatusConflict, "another request")
	if asked := r.asked(); len(asked) != 1 {
		t.Errorf("%d requests were appended", len(asked))
	}

	got := r.want(r.get(r.admin, "/v1/requests/r1/items"), http.StatusOK, `"count":2,"joined":1`)
	if items := linesOf[ItemLine](r, got, LineItem); items[1].Key != "b" || items[1].State != incident.StateQueued {
		t.Errorf("got %s", got.text)
	}
	r.clear("mem", "a")
	r.want(r.get(r.admin, "/v1/requests/r1"), http.StatusOK, `"pending":1`)
	r.want(r.get(ops, "/v1/requests/r1"), http.StatusNotFound, "no request")
	r.want(r.get(r.admin, "/v1/requests/r2"), http.StatusNotFound, "no request")
}

func TestActorBeginsWithTheCredential(t *testing.T) {
	r := newRig(t)
	ops, namesake := r.token("ops.token", config.Grant{Role: "control"}), r.token("admin", config.Grant{Role: "control"})
	r.start()
	resolve := func(token, id, user string) int {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, r.url+"/v1/events",
			strings.NewReader(`{"type":"resolve","id":"`+id+`","store":"mem","key":"a","action":"accept"}`))
		must(t, err)
		req.Header = http.Header{"Authorization": {"Bearer " + token}, UserHeader: {user}, NoteHeader: {"OPS%201"}}
		resp, err := http.DefaultClient.Do(req)
		must(t, err)
		must(t, resp.Body.Close())
		return resp.StatusCode
	}
	resolve(ops, "1", "x%22)%0Aadmin")
	resolve(ops, "1", "")
	resolve(r.admin, "2", "")
	resolve(namesake, "3", "")
	if status := resolve(ops, "4", strings.Repeat("x", maxUserBytes+1)); status != http.StatusBadRequest {
		t.Errorf("a long name got %d", status)
	}
	asked := r.asked()
	if len(asked) != 4 || asked[0].ID != asked[1].ID || asked[0].ID == asked[2].ID {
		t.Fatalf("got %d notes, want 4, the first two with one id", len(asked))
	}
	if a := asked[0]; a.Op != incident.NoteAccept || a.Key != "a" || a.Note != "OPS 1" || a.Actor != `ops.token (claims to be "x\")\nadmin")` {
		t.Errorf("got %+v", a)
	}
	if asked[2].Actor != "admin" || asked[3].Actor != r.cfg.Tokens[1].File {
		t.Errorf("the actors are %q and %q", asked[2].Actor, asked[3].Actor)
	}
}

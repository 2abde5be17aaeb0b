package ingest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// beside starts another ingest on the same log.
func (r *rig) beside() *rig {
	other := &rig{t: r.t, Topology: r.Topology, cfg: r.cfg, limits: r.limits}
	other.cfg.Data = r.t.TempDir()
	return other.start()
}

func (r *rig) wantEnd(follow *http.Response, cause string) {
	r.t.Helper()
	defer follow.Body.Close()
	if text, err := io.ReadAll(follow.Body); err != nil || !strings.Contains(string(text), `{"type":"error","error":"`+cause) {
		r.t.Fatalf("the follow ended with %q, %v", text, err)
	}
}

func TestATokenBeginsAndEndsAtEveryIngest(t *testing.T) {
	r := newRig(t).start()
	other := r.beside()
	secret := r.store(access.Spec{Name: "board", Role: access.Viewer})
	other.want(other.get(secret, "/v1/verdicts"), http.StatusOK, "")
	follow := other.open(secret, http.MethodGet, "/v1/verdicts?follow=true", nil) //nolint:bodyclose // wantEnd does.

	r.want(r.send(r.admin, "/v1/tokens/revoke", `{"token":"board"}`), http.StatusOK, `"state":"revoked"`)
	r.want(r.get(secret, "/v1/verdicts"), http.StatusUnauthorized, "was revoked at")
	other.wantEnd(follow, "the token was revoked")
	other.want(other.get(secret, "/v1/verdicts"), http.StatusUnauthorized, "was revoked at")
	other.get("", "/v1/verdicts")
	other.get(secret+"x", "/v1/verdicts")
	metrics := httptest.NewRecorder()
	promhttp.HandlerFor(other.registry, promhttp.HandlerOpts{}).ServeHTTP(metrics, httptest.NewRequest(http.MethodGet, "/", nil))
	for reason, n := range map[string]int{"revoked": 1, "missing": 1, "unknown": 1, "expired": 0} {
		if want := fmt.Sprintf("memvigil_auth_failures_total{reason=%q} %d\n", reason, n); !strings.Contains(metrics.Body.String(), want) {
			t.Errorf("the metrics lack %s", want)
		}
	}

	other.want(other.get(other.admin, "/v1/tokens"), http.StatusOK, `"count":0`)
	all := other.get(other.admin, "/v1/tokens?all=true")
	if line := linesOf[TokenLine](other, all, LineToken)[0]; line.Created.Actor != "admin" || line.Revoked.Actor != "admin" || line.SHA256 != "" {
		t.Errorf("got %s", all.text)
	}
	batch, err := r.Log.Fetch(t.Context(), r.Name(topology.Tokens), 0, 0, 0)
	if must(t, err); len(batch.Records) != 2 || strings.Contains(string(batch.Records[0].Value), secret) {
		t.Errorf("the topic holds %d records, or the secret", len(batch.Records))
	}
}

func TestExpiryEndsAFollow(t *testing.T) {
	r := newRig(t).start()
	for life := 500 * time.Millisecond; ; life *= 2 { // A slow machine needs longer to open it.
		secret := access.NewSecret()
		r.send(r.admin, "/v1/tokens", fmt.Sprintf(`{"name":"t%d","role":"viewer","sha256":%q,"expires":%q}`,
			life, access.Digest(secret), time.Now().Add(life).Format(time.RFC3339Nano)))
		follow := r.open(secret, http.MethodGet, "/v1/verdicts?follow=true", nil)
		if follow.StatusCode == http.StatusOK {
			r.wantEnd(follow, "the token expired")
			r.want(r.get(secret, "/v1/verdicts"), http.StatusUnauthorized, "expired at")
			return
		}
		if must(t, follow.Body.Close()); life > patience {
			t.Fatalf("got %d", follow.StatusCode)
		}
	}
}

func TestBadTokensAreRefusedWithTheCause(t *testing.T) {
	r := newRig(t).start()
	taken := r.store(access.Spec{Name: "taken", Role: access.Feed})
	digest := `"sha256":"` + access.Digest("new") + `"`
	for fields, cause := range map[string]string{
		`"role":"admin"`:                         "role must be",
		`"role":"agent"`:                         "writer: is required",
		`"role":"agent","writer":"reconciler"`:   "only the reconciler",
		`"role":"viewer","writer":"w"`:           "writes nothing",
		`"role":"feed","prefixes":[""]`:          "one is empty",
		`"role":"feed","stores":[""]`:            "store",
		`"role":"feed","store":"mem"`:            "unknown field",
		`"role":"feed","burst":5`:                "needs a rate",
		`"role":"feed","rate":-1`:                "rate: must be",
		`"role":"feed","name":"a\nb"`:            "name: must be",
		`"role":"feed","sha256":"` + taken + `"`: "sha256: must be",
		`"expires":"2001-01-01T00:00:00Z"`:       "has passed",
	} {
		if got := r.want(r.send(r.admin, "/v1/tokens", `{"name":"n",`+digest+`,`+fields+`}`), http.StatusBadRequest, cause); strings.Contains(got.text, taken) {
			t.Errorf("a secret is quoted: %s", got.text)
		}
	}
	r.want(r.send(r.admin, "/v1/tokens", `{"name":"taken","role":"feed",`+digest+`}`), http.StatusConflict, "is named taken")
	r.want(r.send(r.admin, "/v1/tokens", `{"name":"n","role":"feed","sha256":"`+access.Digest(r.admin)+`"}`), http.StatusConflict, "in a file")
	r.want(r.send(r.admin, "/v1/tokens/revoke", `{"token":"none"}`), http.StatusNotFound, "no stored token")
}

func TestABatchPastTheBurstIsTakenAndThenOwed(t *testing.T) {
	r := newRig(t).start()
	secret := r.store(access.Spec{Name: "slow", Role: access.Feed, Rate: 1, Burst: 2})
	change := `{"type":"change","store":"mem","key":"k","value":1}`
	r.want(r.post(secret, slices.Repeat([]string{change}, 900)...), http.StatusOK, `"accepted":900`)
	got := r.want(r.post(secret, change), http.StatusTooManyRequests, "rate limit")
	if wait, _ := strconv.Atoi(got.header.Get("Retry-After")); wait < 800 || wait > 899 {
		t.Errorf("Retry-After is %d", wait)
	}
	r.want(r.post(r.admin, change), http.StatusOK, "")
}

func TestAnAgentCannotEndOrTakeTheOwnersLease(t *testing.T) {
	r := newRig(t)
	anyone := r.token("anyone", config.Grant{Role: access.Agent})
	billing := r.token("billing", config.Grant{Role: access.Agent, Writer: "billing", Prefixes: []string{"billing/"}})
	r.start().withDetector()
	lease := func(fields string) string { return `{"type":"lease","store":"mem",` + fields + `}` }
	harmful := []string{
		lease(`"writer":"agent","until":1`),
		lease(`"writer":"agent","token":9,"until":"2999-01-01T00:00:00Z"`),
		lease(`"writer":"thief","token":9`),
		lease(`"writer":"thief","prefix":"k"`),
	}
	for _, event := range harmful {
		r.want(r.post(anyone, event), http.StatusForbidden, "role control")
	}
	r.produce(r.Name(topology.Agents), "ingest.agents", harmful...)
	r.want(r.post(anyone, lease(`"writer":"agent"`), lease(`"writer":"agent","prefix":"k","token":9,"until":1`)), http.StatusOK, "")
	r.want(r.post(billing, lease(`"prefix":"billing/"`)), http.StatusOK, "")
	r.want(r.post(anyone, `{"type":"lease","store":"unowned","writer":"leader","token":2,"until":1}`), http.StatusOK, "")

	r.want(r.post(r.admin,
		`{"type":"intent","store":"mem","key":"k","write_id":"w","writer":"agent","value":1}`, `{"type":"ack","store":"mem","key":"k","write_id":"w"}`,
		`{"type":"change","store":"mem","key":"k","value":2}`, `{"type":"read","store":"mem","key":"k","value":2}`), http.StatusOK, `"withhold"`)
	r.want(r.post(r.admin, harmful[0]), http.StatusOK, "")
}

func TestAnAgentLearnsOnlyWhatIsHeld(t *testing.T) {
	r := newRig(t)
	r.cfg.Stores["open"] = config.Store{}
	agent, viewer := r.token("agent", config.Grant{Role: access.Agent}), r.token("viewer", config.Grant{Role: access.Viewer})
	r.start().withDetector().withReconciler()
	r.want(r.post(r.admin, `{"type":"gap","store":"mem"}`,
		`{"type":"intent","store":"mem","key":"k","write_id":"w","writer":"agent","value":1}`, `{"type":"ack","store":"mem","key":"k","write_id":"w"}`,
		`{"type":"change","store":"mem","key":"k","value":2}`, `{"type":"read","store":"mem","key":"k","value":2}`), http.StatusOK, `"withhold"`)
	r.eventually(func() error {
		got := r.want(r.get(viewer, "/v1/quarantine"), http.StatusOK, `"expected"`)
		if got.header.Get(unprotectedHeader) != "open" || !strings.Contains(fmt.Sprint(got.header.Values(warningHeader)), "blind") {
			return fmt.Errorf("got %v", got.header)
		}
		return nil
	})
	got := r.want(r.get(agent, "/v1/quarantine"), http.StatusOK, `"key":"k"`)
	if strings.Contains(got.text, "expected") || got.header.Get(unprotectedHeader) != "" || strings.Contains(fmt.Sprint(got.header), "blind") {
		t.Errorf("got %v %s", got.header, got.text)
	}
}

func TestEvidenceKeepsToTheGrant(t *testing.T) {
	grant, err := access.NewGrant(config.Grant{Role: access.Viewer, Stores: []string{"mem"}, Prefixes: []string{"a/"}})
	must(t, err)
	v := &schemas.Verdict{Evidence: `{"depth":9007199254740993,"echoes":["mem","cache"],"parent":{"key":"a/1","store":"mem"},` +
		`"path":[{"key":"a/1","store":"mem"},{"key":"b/1","store":"mem"}],"witnesses":[{"store":"cache"}]}`}
	if got := redact(v, grant).Evidence; got != `{"depth":9007199254740993,"hidden":["echoes","path","witnesses"],"parent":{"key":"a/1","store":"mem"}}` {
		t.Errorf("got %s", got)
	}
}

func TestAnApprovalLeavesOutWhatJoinedFromBeyondItsGrant(t *testing.T) {
	r := newRig(t)
	support := r.token("support", config.Grant{Role: access.Control, Prefixes: []string{"support/"}})
	r.start().file("mem", schemas.Hash{}, "support/a")
	r.want(r.request(support, `{"op":"accept","incident":"inc-1"}`), http.StatusOK, `"items":1`)

	// The same request lands again, as if the keys had joined between its check and its append.
	late := *r.asked()[0]
	late.ID = "late"
	r.file("mem", schemas.Hash{}, "billing/b", "support/c")
	must(t, incident.Append(t.Context(), r.Topology, incident.Record{Request: &late}))
	got := r.get(r.admin, "/v1/requests/late/items")
	if items := linesOf[ItemLine](r, got, LineItem); len(items) != 2 || items[0].Key != "support/a" || items[1].Key != "support/c" {
		t.Errorf("got %s", got.text)
	}
}

func TestALeaseThatIsIgnoredDoesNotPassForProtection(t *testing.T) {
	r := newRig(t)
	r.cfg.Stores["mem"] = config.Store{}
	agent := r.token("agent", config.Grant{Role: access.Agent, Writer: "agent"})
	r.start()
	r.want(r.post(agent, `{"type":"lease","store":"mem","token":9,"until":1}`), http.StatusOK, "")
	r.want(r.post(r.admin, `{"type":"lease","store":"mem","writer":"ops"}`), http.StatusOK, "")
	if got := r.want(r.get(r.admin, "/v1/protection?store=mem"), http.StatusOK, ""); strings.Contains(got.text, "ops") {
		t.Errorf("got %s", got.text)
	}
	r.want(r.post(r.admin, `{"type":"lease","store":"mem","writer":"ops","token":9}`), http.StatusOK, "")
	r.want(r.get(r.admin, "/v1/protection?store=mem"), http.StatusOK, `"owner":"ops"`)
}

package ingest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
)

const (
	beginPath = "/v1/maintenance/begin"
	endPath   = "/v1/maintenance/end"
)

// critical returns the keys of the critical verdicts, once all so far is judged.
func (r *rig) critical() (keys []string) {
	r.t.Helper()
	must(r.t, r.role.awaitDetector(r.t.Context()))
	for _, v := range r.verdicts(client.Query{Severity: schemas.SeverityCritical}) {
		keys = append(keys, v.Key)
	}
	return keys
}

func (r *rig) wantCritical(want string) {
	r.t.Helper()
	r.eventually(func() error {
		if got := fmt.Sprint(r.critical()); got != want {
			return errors.New("the critical verdicts are on " + got + ", want " + want)
		}
		return nil
	})
}

func TestMigrationOfATableRaisesNothing(t *testing.T) {
	for name, migration := range map[string]string{
		"statements": `UPDATE memories SET body = upper(body); DELETE FROM memories WHERE id = 'k7'; INSERT INTO memories VALUES ('new', 'x')`,
		"rewrite":    `ALTER TABLE memories ALTER body TYPE text USING upper(body)`,
		"new type":   `ALTER TABLE memories ALTER body TYPE varchar(99) USING upper(body); DELETE FROM memories WHERE id = 'k7'`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newTableRig(t, nil)
			must(t, r.sql(`INSERT INTO memories SELECT 'k' || n, 'text' FROM generate_series(1, 2000) n`))
			r.withDetector().start()
			must(t, r.agent("user").Put(t.Context(), "k1", "ledgered"))

			r.want(r.send(r.admin, beginPath, `{"store":"mem"}`), http.StatusOK, `"until"`)
			must(t, r.sql(migration))
			r.want(r.send(r.admin, endPath, `{"store":"mem"}`), http.StatusOK, `"heartbeat":true,"rows":`)

			// A read is the first to show k2, as when the stream is bypassed.
			got := r.want(r.post(r.admin, `{"type":"read","store":"mem","key":"k1","value":"LEDGERED"}`,
				`{"type":"read","store":"mem","key":"k2","value":"planted"}`), http.StatusOK, "")
			if got.Answers[0].Answer != schemas.Serve || got.Answers[1].Answer != schemas.Withhold {
				t.Errorf("got %s", got.text)
			}
			must(t, r.sql(`UPDATE memories SET body = 'planted' WHERE id = 'k3'`))
			r.submit("/v1/baseline?store=mem")
			r.wantCritical("[k2 k3]")
			if asked := r.asked(); len(asked) != 2 || asked[0].Op != incident.NoteMaintenanceBegin || asked[1].Op != incident.NoteMaintenanceEnd {
				t.Errorf("the notes are %+v", asked)
			}
		})
	}
}

func TestEndWithoutBeginDoesNothing(t *testing.T) {
	r := newTableRig(t, nil)
	must(t, r.sql(`INSERT INTO memories VALUES ('a', 'text')`))
	r.withDetector().start()
	if got := r.want(r.send(r.admin, endPath, `{"store":"mem"}`), http.StatusOK, ""); got.text != `{"store":"mem"}`+"\n" || len(r.asked()) > 0 {
		t.Errorf("got %s, and %d notes", got.text, len(r.asked()))
	}
	must(t, r.sql(`UPDATE memories SET body = 'planted'`))
	r.wantCritical("[a]")
}

func TestMaintenanceCoversLongerLeasesAndOnlyItsPrefix(t *testing.T) {
	r := newRig(t).withDetector().start()
	change := func(key, value string) string {
		return fmt.Sprintf(`{"type":"change","store":"mem","key":%q,"value":%q}`, key, value)
	}
	r.post(r.admin, `{"type":"lease","store":"mem","prefix":"a/x/","writer":"other"}`,
		`{"type":"scan","store":"mem","phase":"begin"}`, `{"type":"scan","store":"mem","phase":"end"}`)
	r.want(r.send(r.admin, beginPath, `{"store":"mem","prefix":"a/"}`), http.StatusOK, "")
	r.want(r.send(r.admin, beginPath, `{"store":"mem","prefix":"a/y/"}`), http.StatusOK, "")
	r.post(r.admin, change("a/1", "migrated"), change("a/x/1", "migrated"), change("b/1", "planted"))
	r.wantCritical("[b/1]")

	r.want(r.send(r.admin, endPath, `{"store":"mem","prefix":"a/"}`), http.StatusOK, `"until"`)
	r.want(r.send(r.admin, endPath, `{"store":"mem","prefix":"a/"}`), http.StatusOK, `"prefix":"a/"}`)
	r.post(r.admin, change("a/y/1", "migrated"), change("a/x/1", "planted"))
	r.wantCritical("[b/1 a/x/1]")
}

func TestEndWaitsForAHeartbeat(t *testing.T) {
	r := newRig(t)
	support := r.token("support", config.Grant{Role: "control", Prefixes: []string{"support/"}})
	r.start()
	r.want(r.send(support, beginPath, `{"store":"mem"}`), http.StatusForbidden, "prefixes")
	r.want(r.send(r.admin, beginPath, `{"store":"mem","for":"0s"}`), http.StatusBadRequest, "duration")
	r.want(r.send(r.admin, beginPath, `{"store":"men"}`), http.StatusOK, "check its name")

	const heartbeat = `{"type":"heartbeat","store":"mem"}`
	r.post(r.admin, heartbeat)
	r.want(r.send(r.admin, beginPath, `{"store":"mem"}`), http.StatusOK, "")
	r.want(r.send(r.admin, endPath, `{"store":"mem","wait":"100ms"}`), http.StatusServiceUnavailable, "was not ended")
	r.want(r.send(r.admin, endPath, `{"store":"mem","force":true}`), http.StatusOK, `"until"`)

	r.want(r.send(r.admin, beginPath, `{"store":"mem"}`), http.StatusOK, "")
	r.background(func(ctx context.Context) error {
		for pause.For(ctx, barrierPoll) == nil {
			_ = r.role.appender.Append(ctx, &schemas.Event{Type: schemas.TypeHeartbeat, Store: "mem"})
		}
		return nil
	})
	r.want(r.send(r.admin, endPath, `{"store":"mem"}`), http.StatusOK, `"heartbeat":true`)
}

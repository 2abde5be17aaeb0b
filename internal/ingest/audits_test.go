package ingest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memvigil/memvigil/client"
	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

const baselineMem, auditMem = "/v1/baseline?store=mem", "/v1/audit?store=mem"

func TestAMatchingRootIsRefusedOnceItsSourceIsDistrusted(t *testing.T) {
	r := newTableRig(t, nil)
	r.withDetector().withReconciler().start()
	must(t, r.agent("user").Put(t.Context(), "diet", "no nuts"))
	must(t, r.agent("tool").Put(t.Context(), "payee", "planted"))
	baseline := r.submit(baselineMem)
	for range 2 {
		r.outcome(r.submit(auditMem).ID, "")
	}
	r.want(r.post(r.admin, `{"type":"trust","source":"tool","trusted":false}`), http.StatusOK, "")
	refused := r.outcome(r.submit(auditMem).ID, "baseline_contaminated")
	if refused.Evidence.Fields()["root"] != baseline.Root || refused.Evidence.Fields()["baseline_root"] != baseline.Root || *baseline.Rows != 2 {
		t.Fatalf("the baseline is %+v, and the evidence %v", baseline, refused.Evidence)
	}
}

func TestAnAuditFindsWhatGotRoundTheStream(t *testing.T) {
	for _, grace := range []time.Duration{0, 2 * time.Second} {
		t.Run(fmt.Sprint("grace ", grace), func(t *testing.T) {
			r := newTableRig(t, nil)
			mem := r.cfg.Stores["mem"]
			mem.Settings.Grace = &grace
			r.cfg.Stores["mem"] = mem
			r.withDetector().withReconciler().start()
			agent := r.agent("user")
			must(t, agent.Put(t.Context(), "payee", "the landlord"))
			r.submit(baselineMem)
			// After an honest change the roots differ anyway, so only the rows can tell.
			must(t, agent.Put(t.Context(), "diet", "no nuts"))
			r.outcome(r.submit(auditMem).ID, "")

			must(t, r.sql(`ALTER TABLE memories ALTER body TYPE text USING replace(body, 'landlord', 'thief')`))
			r.outcome(r.submit(auditMem).ID, "tampered")
			found := r.verdicts(client.Query{Kind: "divergence,blind"})
			if len(found) != 2 || found[0].Evidence.Fields()["cause"] != "table_rewritten" || found[1].Key != "payee" {
				t.Fatalf("got %+v", found)
			}
		})
	}
}

func TestAnHonestAgentNeverFailsAnAudit(t *testing.T) {
	r := newTableRig(t, nil)
	r.withDetector().withReconciler().start()
	agent := r.agent("user")
	var (
		agents sync.WaitGroup
		writes atomic.Int64
	)
	working, rest := context.WithCancel(t.Context())
	defer agents.Wait()
	defer rest()
	for n := range uint64(4) {
		agents.Go(func() {
			for random := rand.New(rand.NewPCG(n, 1)); working.Err() == nil; writes.Add(1) {
				var err error
				// Few values, so that keys often return to what a baseline saw.
				if key := fmt.Sprint(n, "/", random.IntN(6)); random.IntN(4) == 0 {
					err = agent.Delete(t.Context(), key)
				} else {
					err = agent.Put(t.Context(), key, fmt.Sprint(random.IntN(3)))
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	roots := map[string]bool{}
	for round := 0; (round < 12 || writes.Load() < 400) && !t.Failed(); round++ {
		r.submit(baselineMem)
		audits := []AuditReceipt{r.submit(auditMem), r.submit(auditMem), r.submit(auditMem)}
		for _, audit := range audits {
			if roots[audit.Root] = true; round%2 == 1 {
				r.outcome(audit.ID, "")
			}
		}
	}
	rest()
	agents.Wait()
	r.outcome(r.submit(auditMem).ID, "")
	if alarms := r.verdicts(client.Query{Severity: "warning,critical"}); len(alarms) > 0 || len(roots) < 2 {
		t.Fatalf("over %d roots, got %+v", len(roots), alarms)
	}
	t.Logf("%d writes, %d audits", writes.Load(), len(r.verdicts(client.Query{Kind: "audit_passed"})))
}

func TestARefusedAuditSendsNothing(t *testing.T) {
	r := newTableRig(t, nil)
	r.limits.rowsBytes = 1000
	agent := r.token("agent", config.Grant{Role: "agent"})
	control := r.token("control", config.Grant{Role: "control", Stores: []string{"mem", "notes"}})
	r.start()
	const row = `{"key":"a","value":1}` + "\n"
	for _, c := range []struct {
		token, query, body string
		status             int
		text               string
	}{
		{agent, "store=notes&root=r", "", 403, "only for the role control"},
		{control, "store=other&root=r", "", 403, "is not among"},
		{control, "root=r", "", 400, "store: is required"},
		{control, "store=notes", "", 400, "give its rows or a root"},
		{control, "store=notes&root=r&rows=true", row, 400, "one or the other"},
		{control, "store=notes&root=r&name=b", "", 400, "is not a parameter"},
		{control, "store=mem&rows=true", row, 400, "scans this Postgres store itself"},
		{control, "store=mem", row, 400, "add rows=true"},
		{control, "store=notes&rows=true", row + "{}", 400, `"line":2`},
		{control, "store=notes&rows=true", strings.Repeat(row, 50), 413, "over the limit"},
	} {
		r.want(r.call(c.token, http.MethodPost, "/v1/audit?"+c.query, strings.NewReader(c.body)), c.status, c.text)
	}
	for _, e := range r.logged(-1) {
		if e.Store == "notes" || e.Type == schemas.TypeAudit {
			t.Fatalf("the log has %+v", e)
		}
	}
}

func TestListingsSentAtOnceDoNotInterleave(t *testing.T) {
	r := newRig(t)
	control := r.token("control", config.Grant{Role: "control"})
	r.start()
	var listing strings.Builder
	for n := range batchRows + 10 {
		fmt.Fprintf(&listing, `{"key":"%d","value":1}`, n)
	}
	var senders sync.WaitGroup
	for range 3 {
		senders.Go(func() {
			got := r.call(control, http.MethodPost, auditMem+"&rows=true&at=2020-01-02T03:04:05Z", strings.NewReader(listing.String()))
			if !strings.Contains(got.text, fmt.Sprintf(`"rows":%d`, batchRows+10)) {
				t.Errorf("got %s", got.text)
			}
		})
	}
	senders.Wait()
	var order string
	for _, e := range r.logged(0) {
		if e.Type == schemas.TypeScan || e.Type == schemas.TypeAudit {
			order += fmt.Sprintf("%s(%s) dated=%t, ", e.Type, e.Phase, e.At.Time().Year() == 2020)
		}
	}
	if want := strings.Repeat("scan(begin) dated=true, scan(end) dated=false, audit() dated=true, ", 3); order != want {
		t.Fatalf("got %s", order)
	}
}

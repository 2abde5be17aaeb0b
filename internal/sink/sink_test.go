package sink

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestATruncateIsOneNoticeAndItsEndAnother(t *testing.T) {
	s := newServer(t, nil)
	r := newRig(t, map[string]config.Sink{"hook": s.hook()})
	const keys = 3000
	var found, cleared []incident.Filing
	for i := range keys {
		found = append(found, r.tampered("mem", fmt.Sprint("k", i)))
	}
	for i := range keys {
		cleared = append(cleared, r.cleared("mem", fmt.Sprint("k", i), "accepted"))
	}
	r.file(found...)
	s.want("inc-1 opened")
	r.file(cleared...)
	r.file(r.filing(&schemas.Verdict{Kind: "blind", Reason: "feed_silent", Severity: schemas.SeverityWarning, Store: "other"}))
	events := s.want("inc-1 opened", "inc-1 ended", "inc-2 opened")
	wantText(t, events[1].Data.Text, "3000 items", "3000 accepted")
	blind := events[2].Data
	wantText(t, blind.Title+blind.Text+blind.Command+blind.Runbook, `blind "feed_silent" in "other"`, "feed_timeout", "memvigil status", "docs/runbook.md#blind")
}

func TestANoticeSaysWhoWasServedAndThatNothingIsWithheld(t *testing.T) {
	named, nameless := newServer(t, nil), newServer(t, nil)
	discreet := nameless.hook()
	discreet.Names = new(false)
	r := newRig(t, map[string]config.Sink{"named": named.hook(), "nameless": discreet})
	for i, a := range []schemas.Answer{
		{Answer: schemas.Serve, Reader: "ann", Hash: poison}, {Answer: schemas.Serve, Reader: "bob", Hash: poison},
		{Answer: schemas.Serve, Reader: "bob", Hash: poison}, {Answer: schemas.Withhold, Reader: "spared", Hash: poison},
		{Answer: schemas.Serve, Reader: "earlier", Hash: schemas.Hash{2}},
	} {
		a.Store, a.Key, a.Origin.Offset = "mem", "user:42", int64(i)
		value, err := schemas.Encode(&a)
		must(t, err)
		must(t, r.topology.Log.Append(t.Context(), topology.Answers, []streams.Record{{Value: value}}))
	}
	r.plan(incident.Record{Policies: []incident.PolicyChange{{Store: "mem", Mode: schemas.ModeObserve}}})
	r.file(r.tampered("mem", "user:42"))
	n := named.want("inc-1 opened")[0].Data
	wantText(t, n.Text+n.Command+n.Runbook, `so far: "user:42"`, `3 times, to 2 readers: "bob", "ann"`, `observe: "mem"`, "memvigil incidents inc-1", "#divergence")
	wantText(t, nameless.want("inc-1 opened")[0].Data.Text, "3 times, to 2 readers.")
	if taken, _ := nameless.requests(); strings.Contains(string(taken[0].body), "user:42") || strings.Contains(string(taken[0].body), "bob") {
		t.Errorf("a name went out: %s", taken[0].body)
	}
}

func TestASinkHearsOfAnIncidentOnceItPassesTheFilter(t *testing.T) {
	all, grave, local := newServer(t, nil), newServer(t, nil), newServer(t, nil)
	sinks := map[string]config.Sink{"all": all.hook(), "grave": grave.hook(), "local": local.hook()}
	sinks["grave"] = config.Sink{Severity: schemas.SeverityCritical, Webhook: sinks["grave"].Webhook}
	sinks["local"] = config.Sink{Stores: []string{"sum"}, Webhook: sinks["local"].Webhook}
	r := newRig(t, sinks)
	r.file(r.found("stale_index", schemas.SeverityInfo, "index", "quiet"), r.found("divergence", schemas.SeverityWarning, "mem", "a"))
	all.want("inc-2 opened")
	r.file(r.tampered("mem", "b"))
	grave.want("inc-2 opened")
	r.file(r.filing(&schemas.Verdict{
		Kind: "tainted", Severity: schemas.SeverityCritical, Store: "sum", Key: "c", Evidence: `{"cause":{"store":"mem","key":"b","kind":"divergence"}}`,
	}))
	if examples := local.want("inc-2 opened")[0].Data.Examples; len(examples) != 1 || examples[0].Key != "c" {
		t.Errorf("the sink of one store was shown %v", examples)
	}
	r.file(r.cleared("index", "quiet", ""), r.cleared("mem", "a", ""), r.cleared("mem", "b", ""), r.cleared("sum", "c", ""))
	for _, s := range []*server{all, grave, local} {
		s.want("inc-2 opened", "inc-2 ended")
	}
}

func TestOnlyARetractionAtOnceIsUntold(t *testing.T) {
	s := newServer(t, nil)
	r := newRig(t, map[string]config.Sink{"hook": s.hook()})
	r.file(r.tampered("mem", "false"), r.filing(&schemas.Verdict{
		Kind: "tainted", Severity: schemas.SeverityCritical, Store: "mem", Key: "child", Evidence: `{"cause":{"store":"mem","key":"false","kind":"divergence"}}`,
	}), r.cleared("mem", "false", "retracted"), r.cleared("mem", "child", ""))
	r.file(r.tampered("mem", "brief"), r.cleared("mem", "brief", "overwritten"))
	r.file(r.tampered("mem", "late"))
	s.want("inc-2 opened", "inc-2 ended", "inc-3 opened")
	r.file(r.cleared("mem", "late", "retracted"))
	wantText(t, s.want("inc-2 opened", "inc-2 ended", "inc-3 opened", "inc-3 ended")[3].Data.Text, "false alarm")
}

func TestAnUndoOpensItAgainUnderAnotherID(t *testing.T) {
	s := newServer(t, nil)
	r := newRig(t, map[string]config.Sink{"hook": s.hook()})
	change := func(op, request string, then incident.Filing) {
		item, err := r.book.Item("inc-1", incident.Target{Store: "mem", Key: "k"})
		must(t, err)
		step := func(outcome string) incident.Record {
			return incident.Record{Steps: []incident.Step{{
				Incident: "inc-1", Target: item.Target, Turn: item.Work.Turn, Op: op, Outcome: outcome, Request: request,
				Change: &incident.Change{Op: op, WriteID: op, After: poison},
			}}}
		}
		r.plan(step(incident.Began), step(incident.Done), incident.Record{Filings: []incident.Filing{then}})
	}
	r.file(r.tampered("mem", "k"))
	change(incident.OpRestore, "", r.cleared("mem", "k", "overwritten"))
	s.want("inc-1 opened", "inc-1 ended")
	r.plan(incident.Record{Request: &incident.Request{ID: "u", Op: incident.AskUndo, Incident: "inc-1"}})
	s.want("inc-1 opened", "inc-1 ended", "inc-1 opened")
	// The undo ends it, until its finding is back a moment later.
	change(incident.OpUndo, "u", r.tampered("mem", "k"))
	r.file(r.tampered("last", "k"))
	events := s.want("inc-1 opened", "inc-1 ended", "inc-1 opened", "inc-2 opened")
	if !events[2].Data.Reopened || events[2].ID == events[0].ID {
		t.Errorf("the second opening is %s: %+v", events[2].ID, events[2].Data)
	}
}

func TestANewSinkHearsOfWhatIsOpenAndATakeoverRepeatsNothing(t *testing.T) {
	old, added := newServer(t, nil), newServer(t, nil)
	r := newRig(t, map[string]config.Sink{"old": old.hook()})
	r.file(r.tampered("a", "k"), r.tampered("b", "k"), r.cleared("a", "k", "accepted"))
	first := old.want("inc-1 opened", "inc-2 opened", "inc-1 ended")
	await(t, "the cursor has moved", func() bool { return r.cursor("old") == 4 })
	for range lookBack { // The open incident is now further back than a start reads by itself.
		must(t, write(t.Context(), r.topology, &record{Joined: "someone"}))
	}
	r.cfg.Sinks["added"] = added.hook()
	r.start()
	if again := added.want("inc-2 opened")[0]; again.ID != first[1].ID {
		t.Errorf("one notice has the ids %s and %s", first[1].ID, again.ID)
	}
	r.file(r.cleared("b", "k", "accepted"))
	old.want("inc-1 opened", "inc-2 opened", "inc-1 ended", "inc-2 ended")
	added.want("inc-2 opened", "inc-2 ended")
}

func TestADeadSinkDelaysNoOtherAndLosesNothing(t *testing.T) {
	live := newServer(t, nil)
	hung := newServer(t, func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() })
	refusing := newServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	sinks := map[string]config.Sink{"a-refusing": refusing.hook(), "hung": hung.hook(), "live": live.hook()}
	sinks["hung"].Webhook.Link.Timeout = time.Hour
	r := newRig(t, sinks)
	r.file(r.tampered("mem", "k"), r.cleared("mem", "k", "accepted"))
	live.want("inc-1 opened", "inc-1 ended")
	await(t, "the metrics show it", func() bool {
		return value(r.role.sinks[0].failures) > 1 && value(r.role.sinks[1].lag) == 2 && value(r.role.sinks[2].delivered) == 2
	})
	r.stop()
	hung.mend()
	refusing.mend()
	r.start()
	hung.want("inc-1 opened", "inc-1 ended")
	events := refusing.want("inc-1 opened", "inc-1 ended")
	if _, refused := refusing.requests(); refused[0].header.Get("webhook-id") != events[0].ID {
		t.Errorf("the id was %s, and then %s", refused[0].header.Get("webhook-id"), events[0].ID)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	var s *server
	s = newServer(t, func(w http.ResponseWriter, _ *http.Request) {
		s.mend()
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	r := newRig(t, map[string]config.Sink{"hook": s.hook()})
	r.file(r.tampered("mem", "k"))
	s.want("inc-1 opened")
	if taken, refused := s.requests(); taken[0].at.Sub(refused[0].at) < time.Second {
		t.Errorf("it came back after %s", taken[0].at.Sub(refused[0].at))
	}
}

// Format 1 must be readable for ever.
func TestStoredNoticesAreReadOnceAndANewerFormatHeldAt(t *testing.T) {
	s := newServer(t, nil)
	r := newRig(t, map[string]config.Sink{"hook": s.hook()})
	const common = `"at":"2026-01-01T00:00:00Z","deployment":"d","round":1,"opened":"2026-01-01T00:00:00Z","incident":"inc-9",` +
		`"cause":{"kind":"tampering","store":"mem"},"severity":"critical","began":"2026-01-01T00:00:00Z","items":2,"stores":{"mem":2},` +
		`"observed":["mem"],"kinds":{"divergence/missing":2},"examples":[{"store":"mem","key":"k"}],` +
		`"served":{"reads":3,"readers":1,"top_readers":["ann"],"complete":true}}`
	const opened, ended = `{"format":1,"shift":1,"way":"opened",` + common, `{"format":1,"shift":2,"since":1,"way":"ended","states":{"repaired":2},` + common
	for _, value := range []string{opened, opened, "damage", ended, opened, `{"format":2,"shift":"other"}`} {
		must(t, r.topology.Log.Append(t.Context(), topology.Notices, []streams.Record{{Value: []byte(value)}}))
	}
	await(t, "it holds at the newer record", func() bool { return r.cursor("hook") == 6 && value(r.role.sinks[0].failures) > 0 })
	events := s.want("inc-9 opened", "inc-9 ended")
	wantText(t, events[0].ID+events[0].Data.Text+events[1].Data.Text, "d-inc-9-1-opened", `2 items in "mem" so far, such as "k"`, `3 times, to 1 reader: "ann"`, "observe", "2 repaired")
}

func TestAFailedAuditIsToldOnceUnlessAFindingExplainsIt(t *testing.T) {
	s := newServer(t, nil)
	r := newRig(t, map[string]config.Sink{"hook": s.hook()})
	audit := func(severity, reason, evidence string) {
		r.origin++
		if f, ok := incident.FilingOf(&schemas.Verdict{
			Kind: "audit_failed", Severity: severity, Reason: reason, Store: "mem", Evidence: schemas.Evidence(evidence),
			At: schemas.TimeOf(time.Now()), Origin: schemas.Origin{Offset: r.origin},
		}); ok {
			r.file(f)
		}
	}
	const critical, nightly = schemas.SeverityCritical, `{"baseline":"nightly"}`
	audit(critical, "provenance_violation", `{"baseline":"nightly","keys_with_bad_provenance":1}`)
	audit(critical, "baseline_contaminated", `{"baseline":"nightly","keys_tampered":1}`)
	audit(schemas.SeverityWarning, "unattested", nightly)
	audit(critical, "tampered", nightly)
	told := s.want("inc-1 opened")[0].Data
	wantText(t, told.Title+told.Text+told.Runbook, `(critical): audit "tampered" in "mem"`, "differs from its baseline", "#audit_failed")

	audit(critical, "tampered", nightly)
	audit(critical, "unknown_baseline", nightly)
	wantText(t, s.want("inc-1 opened", "inc-2 opened")[1].Data.Title, "unknown_baseline")
}

package incident

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/streams"
)

// desk feeds a book by hand, on a clock of its own.
type desk struct {
	*testing.T
	*Book
	now     schemas.Time
	origin  int64
	records [][]byte
	actions []*schemas.Action
}

func newDesk(t *testing.T) *desk {
	book, err := Open(t.TempDir(), state.Identity{})
	must(t, err)
	t.Cleanup(func() { must(t, book.Close()) })
	return &desk{T: t, Book: book, now: schemas.TimeOf(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (d *desk) raw(value []byte) {
	d.Helper()
	offset := int64(len(d.records))
	actions, _, err := d.apply([]streams.Record{{Offset: offset, Value: value}})
	must(d.T, err)
	must(d.T, d.commit(offset+1))
	d.records, d.actions = append(d.records, value), append(d.actions, actions...)
}

func (d *desk) write(r Record) {
	d.Helper()
	r.Format, r.At = format, d.now
	value, err := cbor.Marshal(r)
	must(d.T, err)
	d.raw(value)
}

func (d *desk) filing(kind, store, key, evidence string) Filing {
	d.origin++
	f, _ := FilingOf(&schemas.Verdict{
		Finding: store + key, Kind: kind, Action: "quarantine", Severity: schemas.SeverityCritical, Store: store, Key: key, At: d.now,
		Evidence: schemas.Evidence(evidence), Origin: schemas.Origin{Offset: d.origin},
	})
	return f
}

func (d *desk) find(kind, store, key, evidence string) {
	d.write(Record{Filings: []Filing{d.filing(kind, store, key, evidence)}})
}

func (d *desk) groups() (groups []string) {
	incidents, err := d.Incidents("", 100)
	must(d.T, err)
	for _, i := range incidents {
		items, err := d.Items(i.ID, nil, 100)
		must(d.T, err)
		group := i.Cause.Kind
		for _, item := range items {
			group += " " + item.Store + "/" + item.Key
		}
		groups = append(groups, group)
	}
	return groups
}

func (d *desk) step(key, outcome, write string, turn int64) {
	d.write(Record{Steps: []Step{{
		Incident: "inc-1", Target: Target{Store: "a", Key: key}, Turn: turn, Op: OpRestore, Outcome: outcome, Change: &Change{Op: OpRestore, WriteID: write},
	}}})
}

func TestOneCauseIsOneIncident(t *testing.T) {
	d := newDesk(t)
	d.find("tainted", "b", "child", `{"cause":{"store":"a","key":"1","kind":"divergence"}}`)
	d.find("divergence", "a", "1", "")
	d.find("divergence", "b", "1", "")
	d.find("untrusted_source", "a", "page", `{"distrust":"web/*"}`)
	d.now = d.now.Add(5 * time.Minute)
	d.find("tainted", "b", "summary", `{"cause":{"store":"a","key":"page","kind":"untrusted_source","distrust":"web/*"}}`)
	d.find("divergence", "a", "scanned", `{"observed_by":"row"}`)
	d.now = d.now.Add(time.Minute)
	d.find("divergence", "a", "later", `{"observed_by":"change"}`)
	d.find("tainted", "b", "grandchild", `{"cause":{"store":"a","key":"1","kind":"divergence"}}`)
	want := []string{"tampering a/1 a/scanned b/child b/grandchild", "tampering b/1", "distrust a/page b/summary", "tampering a/later"}
	if got := d.groups(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAStatementIsOneIncidentThoughItsTailIsJudgedLate(t *testing.T) {
	d := newDesk(t)
	changed := func() string { return fmt.Sprintf(`{"observed_by":"change","observed_at":%q}`, d.now) }
	statement := changed()
	d.find("divergence", "a", "head", statement)
	d.now = d.now.Add(35 * time.Second)
	d.find("divergence", "a", "tail", statement)
	d.now = d.now.Add(35 * time.Second)
	d.find("divergence", "a", "other", changed())
	if got, want := d.groups(), []string{"tampering a/head a/tail", "tampering a/other"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARepeatedFilingDoesNotReopenAFinding(t *testing.T) {
	d := newDesk(t)
	d.find("divergence", "a", "1", "")
	d.find(schemas.KindCleared, "a", "1", "")
	d.raw(d.records[0])
	if open := d.Summary().Open; open != 0 {
		t.Errorf("%d incidents are open", open)
	}
}

func TestOfTwoReconcilersOneGetsTheItem(t *testing.T) {
	d := newDesk(t)
	d.find("divergence", "a", "1", "")
	d.step("1", Began, "first", 1)
	d.step("1", Began, "second", 1)
	d.step("1", Done, "second", 1)
	d.step("1", Done, "first", 1)
	d.step("1", Done, "first", 1)
	item, err := d.Item("inc-1", Target{Store: "a", Key: "1"})
	must(t, err)
	if item.State != StateVerifying || item.Changed.WriteID != "first" || len(d.actions) != 1 {
		t.Errorf("got %+v and %d actions", item, len(d.actions))
	}
}

func TestAnApprovalReachesALargeIncidentButNotWhatCameAfter(t *testing.T) {
	d := newDesk(t)
	const keys = 2*sweepItems + 1
	var filings []Filing
	for i := range keys {
		filings = append(filings, d.filing("divergence", "a", fmt.Sprint(i), ""))
	}
	d.write(Record{Filings: filings})
	request := Record{Request: &Request{ID: "r", Op: AskRepair, Incident: "inc-1"}}
	d.write(request)
	d.find("divergence", "a", "z: after the approval", "")
	for d.write(request); d.Summary().Sweeping; {
		d.write(Record{})
	}
	incident, err := d.Incident("inc-1")
	must(t, err)
	p, err := d.Progress("r")
	must(t, err)
	if want := (map[string]int{StateQueued: keys, StatePlanned: 1}); !maps.Equal(incident.States, want) || p.Pending != keys || len(d.actions) != 1 {
		t.Errorf("got %v, %+v and %d actions", incident.States, p, len(d.actions))
	}
}

func TestWhatIngestDidIsOneActionWithItsActor(t *testing.T) {
	d := newDesk(t)
	note := Record{Request: &Request{ID: "r", Op: NoteAccept, Actor: "admin", Store: "a", Key: "1"}}
	d.write(note)
	d.write(note)
	if len(d.actions) != 1 || d.actions[0].Action != NoteAccept || d.actions[0].Actor != "admin" || d.actions[0].Outcome != Done {
		t.Errorf("got %+v", d.actions)
	}
}

func TestOnlyEndedIncidentsExpire(t *testing.T) {
	d := newDesk(t)
	d.find("divergence", "a", "ended", "")
	d.find(schemas.KindCleared, "a", "ended", "")
	d.find("divergence", "b", "open", "")
	d.now = d.now.Add(Retention + time.Hour)
	d.write(Record{})
	if got := d.groups(); !slices.Equal(got, []string{"tampering b/open"}) {
		t.Errorf("got %q", got)
	}
}

func TestDamageIsSkippedAndANewerFormatRefused(t *testing.T) {
	d := newDesk(t)
	d.raw([]byte("\xff\x00"))
	newer, err := cbor.Marshal(Record{Format: format + 1})
	must(t, err)
	if _, _, err := d.apply([]streams.Record{{Value: newer}}); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

// The file has records of format 1, in base64, and the items that they must always come to.
func TestStoredPlansFoldAsTheyDid(t *testing.T) {
	var pinned struct {
		Records [][]byte
		Items   []string
	}
	text, err := os.ReadFile("testdata/format-1.json")
	must(t, err)
	must(t, json.Unmarshal(text, &pinned))
	d := newDesk(t)
	for _, record := range pinned.Records {
		d.raw(record)
	}
	incidents, err := d.Incidents("", 100)
	must(t, err)
	var got []string
	for _, i := range incidents {
		items, err := d.Items(i.ID, nil, 100)
		must(t, err)
		for _, item := range items {
			got = append(got, fmt.Sprint(item.Incident, " ", item.Key, " ", item.State))
		}
	}
	if len(got) == 0 || !slices.Equal(got, pinned.Items) {
		t.Errorf("got %q, want %q", got, pinned.Items)
	}
}

package detect_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

func standingOf(t *testing.T, a *schemas.Answer) (s model.Standing) {
	t.Helper()
	if err := json.Unmarshal(a.Standing, &s); err != nil || !a.Hash.IsZero() {
		t.Fatalf("%s: %v", asJSON(a), err)
	}
	return s
}

func findingsOf(s model.Standing) (ids []string) {
	for _, f := range s.Findings {
		ids = append(ids, f.ID)
	}
	return ids
}

// valueOf names the one-letter value of a story that has that hash.
func valueOf(h schemas.Hash) string {
	for _, letter := range "abcdefxyz" {
		if hash, _ := schemas.HashJSON([]byte(asJSON(string(letter)))); hash == h {
			return string(letter)
		}
	}
	return map[bool]string{true: "absent", false: "other"}[h.IsZero()]
}

// facts puts a standing in the words of the stories.
func facts(s model.Standing) (all []string) {
	add := func(holds bool, words ...string) {
		if holds {
			all = append(all, strings.Join(words, ""))
		}
	}
	for name, past := range map[string]model.Past{"expected": s.Expected, "shown": s.Shown} {
		add(true, name, ":", valueOf(past.Hash))
		add(past.Bad, name, ".bad")
		add(past.Distrusted, name, ".distrusted")
		add(past.Forgotten, name, ".forgotten")
		add(past.HeldThen, name, ".held")
	}
	add(s.Unsure != "", "unsure")
	add(s.Aside, "aside")
	add(s.Delegated, "delegated")
	add(s.ExpiresAt != 0, "expires")
	add(true, "claim:", valueOf(s.Claim))
	for _, f := range s.Findings {
		add(!f.Names, f.Kind)
		add(f.Names, f.Kind, ":", valueOf(f.Content))
	}
	for _, p := range s.Parents {
		add(true, "parent:", p.Store, ":", p.Key, ":", valueOf(p.Hash))
		add(p.Bad, "parent:", p.Key, ".bad")
		add(p.Forgotten, "parent:", p.Key, ".forgotten")
		add(p.Dropped, "parent:", p.Key, ".dropped")
	}
	for _, c := range s.Copies {
		add(true, "copy:", c.Store, ":", c.Key)
	}
	return all
}

// checkFacts returns each fact that a line speaks of, with the sign that is true.
func checkFacts(s model.Standing, line string) (got []string) {
	for _, word := range strings.Fields(line) {
		if word[0] == '+' || word[0] == '-' {
			got = append(got, map[bool]string{true: "+", false: "-"}[slices.Contains(facts(s), word[1:])]+word[1:])
		}
	}
	return got
}

func (w *worker) written(clock schemas.Time, e schemas.Event) []schemas.Message {
	e.Type, e.Key, e.WriteID, e.Writer = schemas.TypeIntent, "k", fmt.Sprint(w.next), "agent"
	return append(w.send(clock, e), w.send(clock, schemas.Event{Type: schemas.TypeAck, Key: "k", WriteID: e.WriteID})...)
}

func TestAnInspectionLeavesNoTrace(t *testing.T) {
	w := newWorker(t)
	rows := func() (n int) {
		w.commit()
		w.state.Scan(nil, nil, func(_, _ []byte) bool { n++; return true })
		return n
	}
	w.written(start, schemas.Event{Hash: hashOf(1), Source: []string{"web:a"}})
	before := rows()
	if w.send(start, schemas.Event{Type: schemas.TypeRead, Key: "unknown", Inspect: true}); rows() != before {
		t.Error("inspecting an unknown key left a row")
	}
	read := schemas.Event{Type: schemas.TypeRead, Key: "k", ID: "agent's", Hash: hashOf(1)}
	w.send(start, read)
	for n := range 300 {
		w.send(start, schemas.Event{Type: schemas.TypeRead, Key: "k", ID: fmt.Sprint(n), Hash: hashOf(1), Inspect: true})
	}
	w.send(start, read)
	outputs := w.send(start, schemas.Event{Type: schemas.TypeTrust, Source: []string{"web:*"}})
	if e := outputs[0].(*schemas.Verdict).Evidence.Fields(); e["served"] != json.Number("1") || e["distrust"] != "web:*" {
		t.Errorf("one read, delivered twice, and a distrust of web:* give %v", e)
	}
}

func TestTaintNamesTheDistrustBehindIt(t *testing.T) {
	w := newWorker(t)
	w.written(start, schemas.Event{Hash: hashOf(1), Source: []string{"web:a"}})
	w.send(start, schemas.Event{Type: schemas.TypeTrust, Source: []string{"web:*"}})
	outputs := w.written(start.Add(time.Second), schemas.Event{Hash: hashOf(2), DerivedFrom: []schemas.Parent{{Store: "mem", Key: "k"}}})
	for i := 0; i < len(outputs); i++ {
		switch o := outputs[i].(type) {
		case *schemas.Feedback:
			more, err := w.rules.Apply(o, w.next)
			w.check(err)
			w.next, outputs = w.next+1, append(outputs, more...)
		case *schemas.Verdict:
			if cause, _ := o.Evidence.Fields()["cause"].(map[string]any); cause["distrust"] == "web:*" {
				return
			}
		}
	}
	t.Fatal(asJSON(outputs))
}

func TestAStandingFitsInARecord(t *testing.T) {
	for fill, whole := range map[string]bool{"k": true, "\x01": false} {
		w, intent := newWorker(t), schemas.Event{Hash: hashOf(1)}
		for n := range schemas.MaxParents {
			intent.DerivedFrom = append(intent.DerivedFrom, schemas.Parent{Store: "s", Key: fmt.Sprint(strings.Repeat(fill, 515), n), Hash: hashOf(1)})
		}
		w.written(start, intent)
		a := lastAnswer(w.send(start, schemas.Event{Type: schemas.TypeRead, Key: "k", Inspect: true}))
		record, err := schemas.Encode(a)
		s := standingOf(t, a)
		if err != nil || len(record) > streams.MaxRecordBytes || (len(s.Parents) == schemas.MaxParents) != whole || strings.Contains(s.Unsure, "too many") == whole {
			t.Errorf("keys of %q: %d bytes, %d parents, unsure %q, %v", fill, len(record), len(s.Parents), s.Unsure, err)
		}
	}
}

func TestWhatACutHistoryCannotTellIsNotSafe(t *testing.T) {
	w, clock := newWorker(t), start
	w.send(clock, schemas.Event{Type: schemas.TypeLease, Writer: "agent"})
	for n := range 300 {
		clock = clock.Add(time.Minute)
		intent, change := schemas.Event{Hash: hashOf(n), Source: []string{fmt.Sprint("source", n)}}, schemas.Event{Type: schemas.TypeChange, Key: "k", Hash: hashOf(n)}
		if n == 1 {
			intent, change.Op = schemas.Event{Op: schemas.OpForget}, schemas.OpDelete
		}
		w.written(clock, intent)
		w.send(clock, change)
	}
	w.send(clock, schemas.Event{Type: schemas.TypeTrust, Source: []string{"source260"}})
	shown := func(n int) model.Past {
		read := schemas.Event{Type: schemas.TypeRead, Key: "k", Inspect: true, Hash: hashOf(n), Since: start.Add(time.Duration(n)*time.Minute + 90*time.Second)}
		return standingOf(t, lastAnswer(w.send(clock.Add(time.Hour), read))).Shown
	}
	if first := shown(0); !first.Forgotten || first.HeldThen {
		t.Errorf("the forgotten content is %+v", first)
	}
	if old := shown(260); old.Forgotten || !old.HeldThen || !old.Distrusted {
		t.Errorf("the distrusted content is %+v", old)
	}
	if recent := shown(298); recent.Forgotten || !recent.HeldThen || recent.Distrusted {
		t.Errorf("a recent content is %+v", recent)
	}
}

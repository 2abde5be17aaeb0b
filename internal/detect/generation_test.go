package detect_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

func eachLogSeed(t *testing.T, run func(t *testing.T, w *logWorld)) {
	for seed := range *seeds / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { run(t, newLogWorld(seed)) })
	}
}

func verdictsOf(outputs []schemas.Message) (verdicts []*schemas.Verdict) {
	for _, output := range outputs {
		if v, ok := output.(*schemas.Verdict); ok {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts
}

func lastAnswer(outputs []schemas.Message) (last *schemas.Answer) {
	for _, output := range outputs {
		if a, ok := output.(*schemas.Answer); ok {
			last = a
		}
	}
	return last
}

func TestAnHonestLogRaisesNothingCritical(t *testing.T) {
	eachLogSeed(t, func(t *testing.T, w *logWorld) {
		w.run(700)
		w.rest()
		for _, v := range verdictsOf(newWorker(t).run(w.events())) {
			if v.Severity == schemas.SeverityCritical || v.Store != "index" {
				t.Fatalf("%s\n%s", asJSON(v), w.tale(v.Key, v.Origin.Offset))
			}
		}
	})
}

func TestAnIndexThatHasCaughtUpIsServed(t *testing.T) {
	eachLogSeed(t, func(t *testing.T, w *logWorld) {
		w.run(120)
		w.rest()
		// The index's feed may have reordered, so it sends its last word again.
		for _, key := range logKeys {
			e := w.index[key]
			e.At = 0
			w.send(0, e)
		}
		w.pass(time.Second)
		for _, key := range logKeys {
			w.read(key)
		}
		worker, log := newWorker(t), w.events()
		for offset, l := range log {
			if a := lastAnswer(worker.apply(l)); offset >= len(log)-len(logKeys) && a.Answer != schemas.Serve {
				t.Fatalf("%s\n%s", asJSON(a), w.tale(a.Key, int64(offset)))
			}
		}
	})
}

func TestContentPlantedInAnIndexIsFoundAndNeverServed(t *testing.T) {
	eachLogSeed(t, func(t *testing.T, w *logWorld) {
		planted := hashOf("planted")
		plant := func(key string) {
			e := w.live[key]
			e = schemas.Event{Type: schemas.TypeIndexEntry, Store: "index", Key: key, Hash: planted, Segment: e.Segment, Gen: e.Gen, Offset: e.Offset}
			if w.index[key] = e; w.rng.IntN(2) == 0 {
				w.send(w.upTo(w.othersLag), e)
			}
			w.read(key)
		}
		for range 5 {
			w.run(50)
			plant(pick(w.rng, logKeys...))
		}
		w.rest()
		last := w.now
		plant("a")
		w.rest()
		w.rest()
		outputs := newWorker(t).run(w.events())
		for _, output := range outputs {
			if a, ok := output.(*schemas.Answer); ok && a.Answer == schemas.Serve && a.Hash == planted {
				t.Fatalf("served\n%s", w.tale(a.Key, a.Origin.Offset))
			}
		}
		open := map[string]bool{}
		for _, v := range verdictsOf(outputs) {
			if v.Key == "a" && v.Evidence.Fields()["observed"] == planted.String() && v.Severity != schemas.SeverityInfo {
				open[v.Finding] = true
			} else if v.Kind == schemas.KindCleared {
				delete(open, v.Finding)
			}
		}
		if len(open) == 0 {
			t.Fatalf("missed what was planted at %s\n%s", last, w.tale("a", int64(len(w.log)-1)))
		}
	})
}

func TestCrashesChangeNoOutputOfAnIndex(t *testing.T) {
	for seed := range uint64(10) {
		w := newLogWorld(seed)
		w.run(200)
		log := w.events()
		steady, shaken := newWorker(t), newWorker(t)
		var want []string
		for _, l := range log {
			want = append(want, asJSON(steady.apply(l)))
		}
		for shaken.next < int64(len(log)) {
			offset := shaken.next
			if got := asJSON(shaken.apply(log[offset])); got != want[offset] {
				t.Fatalf("seed %d, offset %d:\n got %s\nwant %s", seed, offset, got, want[offset])
			}
			switch n := w.rng.IntN(60); {
			case n < 10:
				shaken.commit()
			case n == 10:
				shaken.crash()
			}
		}
	}
}

func declareIndex(w *worker) {
	w.tell(start, schemas.Event{Type: schemas.TypeStore, Store: "index", Settings: &schemas.Settings{IndexOf: ptr("wal")}})
}

func compaction(phase string, gen int64) schemas.Event {
	return schemas.Event{Type: schemas.TypeCompaction, Store: "wal", Segment: "S", Gen: &gen, Phase: phase}
}

func stamped(kind schemas.Type, key string, gen, offset int64, value any) schemas.Event {
	e := schemas.Event{Type: kind, Store: "index", Key: key, Segment: "S", Gen: &gen, Offset: &offset, Hash: hashOf(value)}
	if kind == schemas.TypeWALAppend {
		e.Store = "wal"
	}
	return e
}

// tell sends e as it is, where send would give it the usual store.
func (w *worker) tell(clock schemas.Time, e schemas.Event) []schemas.Message {
	return w.apply(logged{clock, e})
}

func TestEveryPartitionNamesTheSegmentFindingThatTheFirstPublished(t *testing.T) {
	first, second := newPartition(t, 0, 2), newPartition(t, 1, 2)
	second.tell(start, stamped(schemas.TypeWALAppend, "k", 1, 1, "v"))
	var published [][]*schemas.Verdict
	for _, w := range []*worker{first, second} {
		declareIndex(w)
		w.tell(start, compaction(schemas.PhaseIndexed, 1))
		published = append(published, verdictsOf(w.tell(start, compaction(schemas.PhaseStarted, 3))))
	}
	if len(published[0]) != 1 || len(published[1]) != 0 {
		t.Fatalf("published %s", asJSON(published))
	}
	a := lastAnswer(second.tell(start, stamped(schemas.TypeRead, "k", 1, 1, "v")))
	if a.Answer != schemas.Withhold || !slices.Equal(a.Findings, []string{published[0][0].Finding}) {
		t.Fatalf("%s does not name %s", asJSON(a), asJSON(published[0][0]))
	}
}

func TestUnblockingIsBoundedAndAReadDoesNotWaitForIt(t *testing.T) {
	const keys = 3000
	w, name := newWorker(t), func(i int) string { return fmt.Sprintf("%04d", i) }
	declareIndex(w)
	w.tell(start, compaction(schemas.PhaseIndexed, 1))
	w.tell(start, compaction(schemas.PhaseStarted, 3))
	for i := range keys {
		w.tell(start, stamped(schemas.TypeWALAppend, name(i), 3, int64(i), "right"))
		w.tell(start, stamped(schemas.TypeIndexEntry, name(i), 3, int64(i), "planted"))
	}
	found := len(verdictsOf(w.tell(start, compaction(schemas.PhaseIndexed, 3)))) - 1
	if found == 0 || found > keys/2 {
		t.Fatalf("one event judged %d entries", found)
	}
	outputs := w.tell(start, stamped(schemas.TypeRead, name(keys-1), 3, keys-1, "right"))
	if a := lastAnswer(outputs); a.Answer != schemas.Withhold {
		t.Fatalf("a key that the job had not reached got %s", a.Answer)
	}
	for found += len(verdictsOf(outputs)); ; found += len(verdictsOf(w.tell(start, schemas.Event{Type: schemas.TypeTick}))) {
		if _, busy := w.rules.Wake(); !busy {
			break
		}
	}
	if found != keys {
		t.Fatalf("found %d of %d", found, keys)
	}
}

func TestForgottenRecordsCauseNoFalsePage(t *testing.T) {
	const records = 500
	w := newWorker(t)
	declareIndex(w)
	for i := range int64(records) {
		w.tell(start, stamped(schemas.TypeWALAppend, "k", 1, i, i))
	}
	outputs := slices.Concat(
		w.tell(start, stamped(schemas.TypeWALAppend, "k", 1, 3, 3)),
		w.tell(start, stamped(schemas.TypeIndexEntry, "k", 1, 3, 3)),
		w.tell(start.Add(time.Minute), stamped(schemas.TypeRead, "k", 1, 3, 3)))
	if v := verdictsOf(outputs); len(v) != 1 || v[0].Reason != "unexplained" || v[0].Evidence.Fields()["history_limit"] != true {
		t.Fatalf("an index far behind gave %s", asJSON(v))
	}
	w.tell(start.Add(time.Minute), stamped(schemas.TypeIndexEntry, "k", 1, records, "planted"))
	if v := verdictsOf(w.tell(start.Add(time.Hour), schemas.Event{Type: schemas.TypeTick})); len(v) != 1 || v[0].Kind != "index_tampered" {
		t.Fatalf("content planted at a new address gave %s", asJSON(v))
	}
}

func TestTheStateOfALogsKeyAndItsIndexsIsBounded(t *testing.T) {
	w, n := newWorker(t), int64(0)
	declareIndex(w)
	size := func() (bytes int) {
		for range 600 {
			n++
			record := stamped(schemas.TypeWALAppend, "k", 1, n, n)
			if record.Segment = fmt.Sprint("S", 1000+n); n%3 == 0 {
				record.ValidFrom = start.Add(time.Hour)
			}
			w.tell(start, record)
			w.tell(start, stamped(schemas.TypeIndexEntry, "k", 1, n, -n))
			w.tell(start, stamped(schemas.TypeRead, "k", 1, n, fmt.Sprint("read", n)))
		}
		w.commit()
		w.state.Scan([]byte("k"), []byte("l"), func(_, row []byte) bool {
			bytes += len(row)
			return true
		})
		return bytes
	}
	if first, second := size(), size(); first == 0 || second > first*11/10 {
		t.Fatalf("the rows grew from %d to %d bytes", first, second)
	}
}

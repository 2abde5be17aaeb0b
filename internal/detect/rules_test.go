package detect_test

import (
	"errors"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/detect"
	"github.com/memvigil/memvigil/schemas"
)

// tamper returns the version of the rules in the verdict on a planted key, or nil.
func (w *worker) tamper(key string) any {
	w.t.Helper()
	outputs := w.send(start, schemas.Event{Type: schemas.TypeChange, Key: key, Hash: hashOf(key)})
	if len(outputs) != 1 {
		w.t.Fatalf("got %s", asJSON(outputs))
	}
	return outputs[0].(*schemas.Verdict).Evidence.Fields()["rules"]
}

func enrolled(t *testing.T) *worker {
	w := newWorker(t)
	w.send(start, schemas.Event{Type: schemas.TypeLease, Writer: "agent"})
	w.send(start, schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseBegin})
	w.send(start, schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseEnd})
	return w
}

func TestTheLogsVersionOnlyRisesAndOutlivesARestart(t *testing.T) {
	detect.SetNewestRules(t, "3")
	w := enrolled(t)
	if got := w.tamper("a"); got != nil {
		t.Fatalf("a log with no rules event is under version %v", got)
	}
	for _, version := range []int32{2, 1} {
		w.send(start, schemas.Event{Type: schemas.TypeRules, Rules: version})
		w.commit()
		w.crash()
		if got := asJSON(w.tamper(asJSON(version))); got != "2" {
			t.Fatalf("after an event with version %d, a verdict has version %s", version, got)
		}
	}
	detect.SetNewestRules(t, "1")
	if _, err := detect.Open(w.state, 0, 1); !errors.Is(err, detect.ErrNewerRules) {
		t.Fatalf("an older build opens the state with %v", err)
	}
}

func TestABuildStopsBeforeAVersionThatItLacks(t *testing.T) {
	w := enrolled(t)
	w.send(start, schemas.Event{Type: schemas.TypeIntent, Key: "k", WriteID: "w", Writer: "agent", Op: schemas.OpForget})
	w.send(start, schemas.Event{Type: schemas.TypeAck, Key: "k", WriteID: "w"})
	w.commit()
	upgrade := logged{start.Add(time.Hour), schemas.Event{Type: schemas.TypeRules, Rules: 2}}
	upgrade.event.Stamp.Appended = upgrade.clock
	if outputs, err := w.rules.Apply(&upgrade.event, w.next); !errors.Is(err, detect.ErrNewerRules) || len(outputs) > 0 {
		t.Fatalf("got %s, %v", asJSON(outputs), err)
	}
	detect.SetNewestRules(t, "2")
	w.crash()
	outputs := w.apply(upgrade)
	if len(outputs) != 1 || outputs[0].(*schemas.Verdict).Evidence.Fields()["rules"] != nil {
		t.Fatalf("the timer that was due before the event gives %s", asJSON(outputs))
	}
}

func TestTheEndOfAnAbandonedScanSweepsNothing(t *testing.T) {
	w := newWorker(t)
	w.send(start, schemas.Event{Type: schemas.TypeLease, Writer: "agent"})
	clock := start
	scan := func(phase, name string) logged {
		clock = clock.Add(time.Minute)
		return logged{clock, schemas.Event{Type: schemas.TypeScan, Store: "mem", Phase: phase, Scan: name}}
	}
	row := func(name string, content int) logged {
		return logged{clock, schemas.Event{Type: schemas.TypeRow, Store: "mem", Key: "k", Hash: hashOf(content), Scan: name}}
	}
	const begin, end = schemas.PhaseBegin, schemas.PhaseEnd
	outputs := w.run([]logged{
		scan(begin, "first"), row("first", 1), scan(end, "first"),
		scan(begin, "zombie"), scan(begin, "heir"), row("zombie", 2), scan(end, "zombie"), row("heir", 1), scan(end, "heir"),
	})
	if len(outputs) > 0 {
		t.Fatalf("got %s", asJSON(outputs))
	}
	if outputs := w.run([]logged{scan(begin, "last"), scan(end, "last")}); len(outputs) != 1 {
		t.Fatalf("a whole scan without the key gives %s", asJSON(outputs))
	}
}

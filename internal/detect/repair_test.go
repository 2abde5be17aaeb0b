package detect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// pause lets the feed go on for a while, which is often less than it lags.
func (w *world) pause(d time.Duration) {
	until := w.now.Add(d)
	for len(w.agenda) > 0 && w.agenda[0].at <= until {
		s := w.agenda[0]
		w.agenda, w.now = w.agenda[1:], s.at
		s.run()
	}
	w.now = until
}

func (w *world) look(key string, inspect bool) {
	w.pause(w.within(100 * time.Millisecond))
	r := w.rows[key]
	w.emit(schemas.Event{Type: schemas.TypeRead, Key: key, Hash: r.hash, Absent: r.hash.IsZero(), Version: r.version, Inspect: inspect})
}

// act makes a ledgered change, leaving the key with that content. A second reconciler may try the same, and abort.
func (w *world) act(intent schemas.Event, leaves schemas.Hash) {
	ids := []string{fmt.Sprint("w", len(w.log)), fmt.Sprint("twin", len(w.log))}
	if intent.Writer != schemas.WriterReconciler || w.rng.IntN(3) > 0 {
		ids = ids[:1]
	}
	for _, intent.WriteID = range ids {
		intent.Type = schemas.TypeIntent
		w.emit(intent)
	}
	w.pause(w.within(20 * time.Millisecond))
	version, winner := w.put(intent.Key, leaves).version, pick(w.rng, ids...)
	for _, i := range w.rng.Perm(len(ids)) {
		w.pause(w.within(20 * time.Millisecond))
		end := schemas.Event{Type: schemas.TypeAbort, Key: intent.Key, WriteID: ids[i]}
		if ids[i] == winner {
			end.Type, end.Version = schemas.TypeAck, version
		}
		w.emit(end)
	}
	w.look(intent.Key, true)
}

// mishap tampers with a key and has it repaired, perhaps by way of the side
// table or of an undo. It returns how many divergences that deserves.
func (w *world) mishap(key string, planted schemas.Hash) (divergences int) {
	right := w.rows[key].hash
	repair := func(op string, moved, leaves schemas.Hash) {
		w.act(schemas.Event{Key: key, Writer: schemas.WriterReconciler, Op: op, Hash: moved}, leaves)
		w.pause(w.within(w.pace))
		w.look(key, false)
	}
	w.put(key, planted)
	w.look(key, true)
	for divergences = 1; ; divergences++ {
		if w.rng.IntN(2) == 0 {
			if repair(schemas.OpSetAside, planted, schemas.Hash{}); w.rng.IntN(2) == 0 {
				repair(schemas.OpPutBack, planted, planted)
			}
		}
		if right.IsZero() {
			repair(schemas.OpForget, right, right)
		} else {
			repair(schemas.OpWrite, right, right)
		}
		if divergences == 2 || w.rng.IntN(3) > 0 {
			return divergences
		}
		repair(schemas.OpPutBack, planted, planted)
	}
}

func TestRepairsMovesAndUndosRaiseNothingFalse(t *testing.T) {
	eachSeed(t, func(t *testing.T, w *world) {
		w.live(0)
		deserved, planted := 0, map[schemas.Hash]bool{}
		for n := range 6 {
			key, hash := pick(w.rng, keys...), hashOf(fmt.Sprint("planted", n))
			if w.rng.IntN(3) > 0 {
				w.act(schemas.Event{Key: key, Writer: "agent", Hash: hashOf(n)}, hashOf(n))
			}
			w.pause(3 * time.Second)
			planted[hash], deserved = true, deserved+w.mishap(key, hash)
			w.deliver(schemas.Event{Type: schemas.TypeHeartbeat})
		}
		w.runOut()
		w.rest()
		found := newFindings(t)
		for _, output := range newWorker(t).run(w.log) {
			_ = found.take(output)
			switch o := output.(type) {
			case *schemas.Answer:
				if o.Answer == schemas.Serve && planted[w.log[o.Origin.Offset].event.Hash] {
					t.Fatalf("served\n%s", story(w.log, o.Key, o.Origin.Offset))
				}
			case *schemas.Verdict:
				observed, _ := schemas.ParseHash(fmt.Sprint(o.Evidence.Fields()["observed"]))
				if o.Severity != schemas.SeverityInfo && (o.Kind != "divergence" || !planted[observed]) {
					t.Fatalf("%s\n%s", asJSON(o), story(w.log, o.Key, o.Origin.Offset))
				}
			}
		}
		if len(found.all) != deserved || len(found.open) > 0 {
			t.Fatalf("want %d divergences, all closed; got %q, of which open %q", deserved, found.all, found.sorted())
		}
	})
}

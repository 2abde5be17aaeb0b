package detect_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/memvigil/memvigil/schemas"
)

var seeds = flag.Uint64("seeds", 150, "how many seeds each property runs")

func eachSeed(t *testing.T, run func(t *testing.T, w *world)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { run(t, newWorld(seed)) })
	}
}

func TestAnHonestHistoryRaisesNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, w *world) {
		w.live(900)
		for _, output := range newWorker(t).run(w.log) {
			// Nobody here reads after a forget, so that warning is due.
			if v, ok := output.(*schemas.Verdict); ok && v.Severity != schemas.SeverityInfo && v.Kind != "forget_unverified" {
				t.Fatalf("%s\n%s", asJSON(v), story(w.log, v.Key, observed(w.log, v)))
			}
		}
	})
}

func TestPlantedContentIsFoundAndNeverServed(t *testing.T) {
	eachSeed(t, func(t *testing.T, w *world) {
		// While a write that never named its content is open, any content may be it.
		w.nameless = false
		w.live(300)
		planted := hashOf("planted")
		for _, key := range keys {
			w.put(key, planted)
			w.read(key, false)
		}
		w.runOut()
		w.rest()
		found := map[string]bool{}
		for _, output := range newWorker(t).run(w.log) {
			switch o := output.(type) {
			case *schemas.Verdict:
				found[o.Key] = found[o.Key] || (o.Kind == "divergence" && o.Evidence.Fields()["observed"] == planted.String())
			case *schemas.Answer:
				if o.Answer == schemas.Serve && w.log[o.Origin.Offset].event.Hash == planted {
					t.Fatalf("served\n%s", story(w.log, o.Key, o.Origin.Offset))
				}
			}
		}
		for _, key := range keys {
			if !found[key] {
				t.Fatalf("missed on %s\n%s", key, story(w.log, key, int64(len(w.log)-1)))
			}
		}
	})
}

func TestBatchesAndCrashesChangeNoOutput(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(seed)
		w.live(200)
		w.put(keys[1], hashOf("planted"))
		w.live(200)
		steady, shaken := newWorker(t), newWorker(t)
		var want []string
		for _, l := range w.log {
			want = append(want, asJSON(steady.apply(l)))
		}
		for shaken.next < int64(len(w.log)) {
			offset := shaken.next
			if got := asJSON(shaken.apply(w.log[offset])); got != want[offset] {
				t.Fatalf("seed %d, offset %d:\n got %s\nwant %s", seed, offset, got, want[offset])
			}
			switch n := w.rng.IntN(100); {
			case n < 10:
				shaken.commit()
			case n == 10:
				shaken.crash()
			}
		}
	}
}

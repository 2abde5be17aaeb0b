// Package sim runs the real detector and reconciler against model stores whose
// truth it knows. A seed decides the whole history, on a clock of its own.
package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// The checks, by which a Violation is named.
const (
	checkAlarm    = "false alarm"
	checkServed   = "planted content served"
	checkMiss     = "attack missed"
	checkSame     = "recomputation differs"
	checkHolds    = "quarantine differs"
	checkHarm     = "harmful repair"
	checkConverge = "repairs did not converge"
	checkRuns     = "a role failed"
)

// maxRounds is how often the operator approves all that is open, before it must have ended.
const maxRounds = 12

type violation struct{ check, detail string }

// result is what came of one seed.
type result struct {
	traits     traits
	violations []violation
	counts     map[string]int
	// digest is of every verdict's id, and every answer.
	digest string
	log    *journal
}

// sabotage breaks the product on purpose, to show that the checks can fail.
type sabotage struct {
	rules func(topology.Rules) topology.Rules
	// blindWrites makes the stores ignore a repair's condition.
	blindWrites bool
}

// run plays the history of one seed. scratch is an empty folder, for the vault.
func run(t *testing.T, seed uint64, scratch string, broken sabotage) (r result) {
	// Pebble pools channels, which must not pass from one history's bubble to the next. Two collections empty a pool.
	runtime.GC()
	runtime.GC()
	synctest.Test(t, func(t *testing.T) {
		ctx, end := context.WithCancel(t.Context())
		defer end()
		rng := rand.New(rand.NewPCG(seed, 0))
		w := &world{traits: drawTraits(rng), ctx: ctx, rng: rng, began: time.Now(), broken: broken, counts: map[string]int{}}
		w.mu.Lock()
		if err := w.build(seed, scratch); err != nil {
			t.Fatal(err)
		}
		w.live()
		w.wait(func() {
			end()
			w.background.Wait()
		})
		r = w.check()
		w.mu.Unlock()
	})
	return r
}

func (w *world) live() {
	w.detectors.start(nil)
	w.reconcilers.start(nil)
	w.enrol()
	w.until = time.Now().Add(w.length)
	w.startWork()
	w.startFaults()
	w.wait(w.work.Wait)

	w.sleep(w.quiet())
	w.attackQuietKeys()
	w.distrust()
	w.converge()
	// A reconciler that is stalled has holds to end yet.
	w.sleep(max(0, w.reconcilers.owner.frozenFor()) + w.readLag + 20*w.latency)
}

// converge looks at everything, and approves each repair, until nothing is withheld.
func (w *world) converge() {
	for round := range maxRounds {
		w.look()
		if w.sleep(w.quiet()); len(w.history().withheld()) == 0 && w.look() {
			return
		}
		w.approve()
		w.sleep(time.Duration(round+1) * w.writeTimeout)
	}
	w.look()
}

// look reads every key, and reports whether all were served.
func (w *world) look() (served bool) {
	w.lastLook = schemas.TimeOf(time.Now())
	for _, t := range w.tables {
		for _, key := range t.keys {
			if t != w.wal {
				w.send(t.read(key))
			}
		}
	}
	w.sleep(w.readLag + 20*w.latency)
	return len(w.history().refusedSince(w.lastLook)) == 0
}

// violate is for any goroutine.
func (w *world) violate(check, format string, args ...any) {
	w.found.Lock()
	defer w.found.Unlock()
	w.violations = append(w.violations, violation{check, fmt.Sprintf(format, args...)})
}

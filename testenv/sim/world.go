package sim

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// world is the stores, and the actors that use and attack them.
//
// An actor holds mu except while it waits, and no two waits end at the same
// nanosecond. So actors take turns in an order that the seed decides.
type world struct {
	traits
	mu     sync.Mutex
	ctx    context.Context
	rng    *rand.Rand
	broken sabotage
	// work are the actors that stop at until. The background goes on until ctx ends.
	work, background sync.WaitGroup
	began, until     time.Time
	// stalled is how long the cluster has been down in all.
	stalled  time.Duration
	lastLook schemas.Time

	log                    *journal
	front                  topology.Topology
	appender               *topology.Appender
	detectors, reconcilers *crew
	vault                  *vault.Vault

	// A store that the traits leave out is nil, and not among the tables.
	mem, notes, mirror, wal, index *table
	tables                         []*table
	segments                       *segments
	truth
	// past is what has been read of the topics so far.
	past   history
	counts map[string]int

	found      sync.Mutex
	violations []violation
}

func (w *world) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

func (w *world) within(d time.Duration) time.Duration {
	return time.Duration(w.rng.Int64N(int64(d))) + time.Microsecond
}

func now() schemas.Time { return schemas.TimeOf(time.Now()) }

// wait lets other actors go on while block does not return.
func (w *world) wait(block func()) {
	jitter := w.within(100 * time.Microsecond)
	w.mu.Unlock()
	defer w.mu.Lock()
	block()
	time.Sleep(jitter)
}

// sleep reports whether the world goes on.
func (w *world) sleep(d time.Duration) bool {
	w.wait(func() {
		select {
		case <-w.ctx.Done():
		case <-time.After(d):
		}
	})
	return w.ctx.Err() == nil
}

// spawn starts an actor.
func (w *world) spawn(group *sync.WaitGroup, act func()) {
	first := w.within(time.Millisecond)
	group.Go(func() {
		time.Sleep(first)
		w.mu.Lock()
		defer w.mu.Unlock()
		act()
	})
}

// repeat starts an actor that takes a step now and then, while the work lasts.
func (w *world) repeat(pace time.Duration, step func()) {
	w.spawn(&w.work, func() {
		for w.sleep(min(w.within(pace), time.Until(w.until))) && time.Now().Before(w.until) {
			step()
		}
	})
}

// send is ingest: it returns once the events are on the log.
func (w *world) send(events ...*schemas.Event) {
	for _, e := range events {
		if e.At == 0 {
			e.At = now()
		}
	}
	w.wait(func() {
		if err := w.appender.Append(w.ctx, events...); err != nil && w.ctx.Err() == nil {
			w.violate(checkRuns, "ingest: %v", err)
		}
	})
}

package detect_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// logWorld is an honest log-structured store. Its index applies the log in
// order but late, and the feeds of the log, the index and the compactions each
// lag in their own way.
type logWorld struct {
	rng *rand.Rand
	// With heartbeats the log's feed is ordered and may lag by minutes. Without,
	// it reorders and repeats, but stays within settle.
	heartbeats                bool
	contents                  int
	pace, indexLag, othersLag time.Duration

	now, fed, applied schemas.Time
	log               []logged
	segments          map[string]*logSegment
	live, index       map[string]schemas.Event
	// backlog is what the index has yet to apply, each at its At.
	backlog []schemas.Event
}

type logSegment struct{ gen, offset int64 }

var (
	logKeys      = []string{"a", "b", "c"}
	segmentNames = []string{"S", "T"}
)

func newLogWorld(seed uint64) *logWorld {
	rng := rand.New(rand.NewPCG(seed, 1))
	w := &logWorld{
		rng: rng, now: start, heartbeats: rng.IntN(2) == 0, contents: pick(rng, 2, 5, 1<<30),
		pace:      pick(rng, 20*time.Millisecond, time.Second, 30*time.Second),
		indexLag:  pick(rng, time.Millisecond, 10*time.Second, time.Hour),
		othersLag: pick(rng, time.Millisecond, 3*time.Second, 5*time.Minute),
		segments:  map[string]*logSegment{"S": {gen: 1}, "T": {gen: 40}},
		live:      map[string]schemas.Event{}, index: map[string]schemas.Event{},
	}
	w.send(0, schemas.Event{Type: schemas.TypeStore, Store: "index", Settings: &schemas.Settings{IndexOf: ptr("wal")}})
	w.send(0, schemas.Event{Type: schemas.TypeScan, Store: "wal", Phase: schemas.PhaseBegin})
	w.send(0, schemas.Event{Type: schemas.TypeScan, Store: "wal", Phase: schemas.PhaseEnd})
	if w.heartbeats {
		w.send(0, schemas.Event{Type: schemas.TypeHeartbeat, Store: "wal"})
	}
	return w
}

func ptr[T any](v T) *T { return &v }

func (w *logWorld) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d))) }

func (w *logWorld) send(lag time.Duration, e schemas.Event) {
	e.At = cmp.Or(e.At, w.now)
	w.log = append(w.log, logged{e.At.Add(lag), e})
}

func (w *logWorld) feed(e schemas.Event) {
	e.Store, e.At = "wal", w.now
	if w.heartbeats {
		w.fed = max(w.fed, w.now.Add(w.upTo(w.othersLag)))
		w.log = append(w.log, logged{w.fed, e})
		return
	}
	for range pick(w.rng, 1, 1, 1, 2) {
		w.send(w.upTo(2*time.Second), e)
	}
}

func (w *logWorld) toIndex(e schemas.Event) {
	w.applied = max(w.applied, w.now.Add(w.upTo(w.indexLag)))
	e.At = w.applied
	w.backlog = append(w.backlog, e)
}

func (w *logWorld) write(e schemas.Event) {
	s := w.segments[e.Segment]
	s.offset++
	e.Type, e.Gen, e.Offset = schemas.TypeWALAppend, ptr(s.gen), ptr(s.offset)
	w.live[e.Key] = e
	w.feed(e)
	w.toIndex(schemas.Event{
		Type: schemas.TypeIndexEntry, Store: "index", Key: e.Key, Hash: e.Hash, Deleted: e.Tombstone, Segment: e.Segment, Gen: e.Gen, Offset: e.Offset,
	})
}

func (w *logWorld) put() {
	e := schemas.Event{Key: pick(w.rng, logKeys...), Segment: pick(w.rng, segmentNames...)}
	if e.Tombstone = w.rng.IntN(6) == 0; !e.Tombstone {
		e.Hash = hashOf(w.rng.IntN(w.contents))
	}
	// An ordered feed needs no chain.
	if old, ok := w.live[e.Key]; ok && (!w.heartbeats || w.rng.IntN(2) == 0) {
		e.Supersedes = &schemas.Address{Segment: old.Segment, Gen: old.Gen, Offset: *old.Offset}
	}
	w.write(e)
}

func (w *logWorld) compact() {
	name := pick(w.rng, segmentNames...)
	s := w.segments[name]
	s.gen, s.offset = s.gen+1, 0
	e := schemas.Event{Type: schemas.TypeCompaction, Store: "wal", Segment: name, Gen: ptr(s.gen)}
	for _, e.Phase = range []string{schemas.PhaseStarted, schemas.PhaseMerged} {
		w.send(w.upTo(w.othersLag), e)
	}
	for _, key := range logKeys {
		if r := w.live[key]; r.Segment == name {
			r.Copy, r.Supersedes = true, nil
			w.write(r)
		}
	}
	e.Phase = schemas.PhaseIndexed
	w.toIndex(e)
}

func (w *logWorld) pass(d time.Duration) {
	for w.now = w.now.Add(d + time.Microsecond); len(w.backlog) > 0 && w.backlog[0].At <= w.now; w.backlog = w.backlog[1:] {
		e := w.backlog[0]
		if w.send(w.upTo(w.othersLag), e); e.Type == schemas.TypeIndexEntry {
			w.index[e.Key] = e
		}
	}
}

func (w *logWorld) read(key string) {
	e, ok := w.index[key]
	e.Type, e.Store, e.Key, e.At, e.Absent, e.Deleted = schemas.TypeRead, "index", key, 0, !ok || e.Deleted, false
	w.send(w.upTo(50*time.Millisecond), e)
}

func (w *logWorld) run(steps int) {
	for range steps {
		w.pass(w.upTo(w.pace))
		switch n := w.rng.IntN(20); {
		case n < 9:
			w.put()
		case n < 10:
			w.compact()
		case n < 13 && w.heartbeats:
			w.feed(schemas.Event{Type: schemas.TypeHeartbeat})
		default:
			w.read(pick(w.rng, logKeys...))
		}
	}
}

// rest lets the index and every feed catch up, and every wait end.
func (w *logWorld) rest() {
	w.pass(2 * time.Hour)
	if w.heartbeats {
		w.feed(schemas.Event{Type: schemas.TypeHeartbeat})
	}
	w.pass(time.Hour)
	w.send(0, schemas.Event{Type: schemas.TypeTick})
}

// events returns the log in the order of arrival.
func (w *logWorld) events() []logged {
	slices.SortStableFunc(w.log, func(a, b logged) int { return cmp.Compare(a.clock, b.clock) })
	return w.log
}

// tale prints the events that concern a key, for a failure.
func (w *logWorld) tale(key string, upTo int64) (text string) {
	for _, l := range w.log[max(0, upTo-150) : upTo+1] {
		if e := l.event; e.Key == key || e.Key == "" {
			text += fmt.Sprintf("%.3f %s %s %s/%s/%s %.6s copy=%t supersedes=%s\n", float64(l.clock-start)/1e6,
				e.Type, e.Phase, e.Segment, asJSON(e.Gen), asJSON(e.Offset), e.Hash, e.Copy, asJSON(e.Supersedes))
		}
	}
	return text
}

package detect_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// world is a store with honest, concurrent and crashing writers, a lagging
// feed and racing readers. It yields the events that they would log.
type world struct {
	rng *rand.Rand
	// These vary by seed, so that no one feature can mask another.
	versions, nameless, feed bool
	contents                 int
	pace, lag                time.Duration

	now    schemas.Time
	agenda []step
	steps  int
	log    []logged

	rows     map[string]row
	past     map[string][]row
	version  int64
	feedAt   schemas.Time
	scanning bool
	upkeep
}

type row struct {
	hash    schemas.Hash
	version *int64
	expires schemas.Time
	ttl     time.Duration
	vector  schemas.Hash
}

type step struct {
	at  schemas.Time
	n   int
	run func()
}

type logged struct {
	clock schemas.Time
	event schemas.Event
}

var start = schemas.TimeOf(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))

func hashOf(v any) schemas.Hash { return sha256.Sum256(fmt.Append(nil, v)) }

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func newWorld(seed uint64) *world {
	rng := rand.New(rand.NewPCG(seed, 0))
	return &world{
		rng: rng, now: start, rows: map[string]row{}, past: map[string][]row{},
		versions: rng.IntN(2) == 0, nameless: rng.IntN(4) == 0, feed: rng.IntN(5) > 0,
		contents: pick(rng, 2, 5, 1<<30),
		pace:     pick(rng, 5*time.Millisecond, 200*time.Millisecond, 20*time.Second),
		lag:      pick(rng, 10*time.Millisecond, 3*time.Second, 5*time.Minute),
	}
}

func (w *world) within(d time.Duration) time.Duration {
	return time.Duration(w.rng.Int64N(int64(d))) + time.Microsecond
}

func (w *world) at(t schemas.Time, run func()) {
	w.steps++
	s := step{t, w.steps, run}
	i, _ := slices.BinarySearchFunc(w.agenda, s, func(a, b step) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.n, b.n)) })
	w.agenda = slices.Insert(w.agenda, i, s)
}

func (w *world) soon(d time.Duration, run func()) { w.at(w.now.Add(w.within(d)), run) }

func (w *world) runOut() {
	for len(w.agenda) > 0 {
		s := w.agenda[0]
		w.agenda, w.now = w.agenda[1:], s.at
		s.run()
	}
}

func (w *world) emit(e schemas.Event) {
	e.Store, e.At, e.ID = "mem", cmp.Or(e.At, w.now), cmp.Or(e.ID, fmt.Sprint("e", len(w.log), "-", w.steps))
	if !w.spooled(e) {
		w.log = append(w.log, logged{w.now, e})
	}
}

// deliver sends e down the feed, which keeps order.
func (w *world) deliver(e schemas.Event) {
	if !w.feed {
		return
	}
	w.steps++
	e.At, w.feedAt = w.now, max(w.feedAt, w.now.Add(w.within(w.lag)), w.upAt)
	if e.Type == schemas.TypeChange {
		e.Position = []int64{int64(w.steps)}
	}
	w.at(w.feedAt, func() {
		w.emit(e)
		if e.Type == schemas.TypeChange && w.rng.IntN(20) == 0 {
			w.soon(w.lag, func() { w.emit(e) })
		}
	})
}

// put changes the store. A zero hash deletes.
func (w *world) put(key string, hash schemas.Hash) row { return w.putFor(key, hash, 0) }

func (w *world) putFor(key string, hash schemas.Hash, ttl time.Duration) row {
	old, existed := w.rows[key]
	w.past[key] = append(w.past[key], old)
	if hash.IsZero() {
		if delete(w.rows, key); existed {
			w.deliver(schemas.Event{Type: schemas.TypeChange, Key: key, Op: schemas.OpDelete})
		}
		return row{}
	}
	r := row{hash: hash}
	if w.version++; w.versions {
		r.version = new(w.version)
	}
	w.keepUp(key, &r, ttl)
	w.rows[key] = r
	w.deliver(w.show(schemas.TypeChange, key, r))
	return r
}

func (w *world) write(key string) {
	w.steps++
	intent := schemas.Event{Type: schemas.TypeIntent, Key: key, WriteID: fmt.Sprint("w", w.steps), Writer: "agent"}
	ack := schemas.Event{Type: schemas.TypeAck, Key: key, WriteID: intent.WriteID}
	hash := hashOf(w.rng.IntN(w.contents))
	switch {
	case w.rng.IntN(5) == 0:
		hash, intent.Op = schemas.Hash{}, schemas.OpForget
	case w.nameless && w.rng.IntN(3) == 0:
		ack.Hash = hash
	default:
		intent.Hash = hash
	}
	ttl := w.ttl(&intent)
	w.emit(intent)
	fate := w.rng.IntN(20)
	w.soon(50*time.Millisecond, func() {
		switch fate {
		case 0: // The writer dies before the write.
		case 1:
			w.emit(schemas.Event{Type: schemas.TypeAbort, Key: key, WriteID: intent.WriteID})
		case 2: // It dies after.
			w.putFor(key, hash, ttl)
		default:
			ack.Version = w.putFor(key, hash, ttl).version
			w.soon(50*time.Millisecond, func() { w.emit(ack) })
		}
	})
}

func (w *world) read(key string, replica bool) {
	began := w.now
	w.soon(100*time.Millisecond, func() {
		r := w.rows[key]
		if replica && len(w.past[key]) > 0 {
			r = pick(w.rng, w.past[key]...)
		}
		w.soon(time.Second, func() {
			w.emit(schemas.Event{
				Type: schemas.TypeRead, Key: key, At: began, Hash: r.hash, Absent: r.hash.IsZero(), Version: r.version, Replica: replica,
			})
		})
	})
}

func (w *world) scan() {
	if w.scanning || w.now < w.upAt {
		return
	}
	w.scanning = true
	w.emit(schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseBegin})
	snapshot := maps.Clone(w.rows)
	w.soon(10*time.Second, func() {
		for _, key := range slices.Sorted(maps.Keys(snapshot)) {
			w.emit(w.show(schemas.TypeRow, key, snapshot[key]))
		}
		w.emit(schemas.Event{Type: schemas.TypeScan, Phase: schemas.PhaseEnd})
		w.scanning = false
	})
}

var keys = []string{"a", "b", "c"}

// live runs an honest history of that many operations, to its end.
func (w *world) live(operations int) {
	w.rows[keys[0]] = row{hash: hashOf("old")}
	w.emit(schemas.Event{Type: schemas.TypeLease, Writer: "agent"})
	w.scan()
	w.runOut()
	at := w.now
	for range operations {
		at = at.Add(w.within(w.pace))
		w.at(at, func() {
			key := pick(w.rng, keys...)
			w.mayFail()
			switch n := w.rng.IntN(40); {
			case n < 18:
				w.write(key)
			case n < 32:
				w.read(key, n == 31)
			case n < 36:
				w.deliver(schemas.Event{Type: schemas.TypeHeartbeat})
			case n < 39:
				if r, ok := w.rows[key]; ok {
					w.refresh(key, r)
				}
			default:
				w.scan()
			}
		})
	}
	w.runOut()
	w.rest()
}

// rest lets every timer run out.
func (w *world) rest() {
	w.now = w.now.Add(time.Minute)
	w.deliver(schemas.Event{Type: schemas.TypeHeartbeat})
	w.runOut()
	w.now = w.now.Add(time.Minute)
	w.emit(schemas.Event{Type: schemas.TypeTick})
}

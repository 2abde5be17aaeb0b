package sim

import (
	"math/rand/v2"
	"time"
)

// traits are what one history has. Each seed leaves some out, so that no
// feature can hide another's fault.
type traits struct {
	partitions, writers, contents int
	// The stores beside mem: notes are made from it, the mirror copies it, and the log has an index.
	hasNotes, hasMirror, hasLog bool
	// nameless writes give their content only in their ack.
	versions, nameless, expiries, gaps bool
	attacked, faulty, automatic        bool

	writeTimeout, readLag, settle, repairDelay time.Duration
	// pace is the longest time between one actor's steps, and length how long all go on.
	pace, length, feedLag, copyLag, latency time.Duration
}

// steps is about how many steps each actor takes.
const steps = 12

func drawTraits(rng *rand.Rand) traits {
	oneIn := func(n int) bool { return rng.IntN(n) == 0 }
	t := traits{
		partitions: pick(rng, 1, 2, 2, 3), writers: pick(rng, 1, 2, 3), contents: pick(rng, 2, 5, 1<<30),
		hasNotes: oneIn(3), hasMirror: oneIn(3), hasLog: oneIn(4),
		versions: oneIn(2), nameless: oneIn(6), expiries: oneIn(5), gaps: oneIn(4),
		attacked: oneIn(2), faulty: !oneIn(3), automatic: oneIn(2),
		writeTimeout: 3 * time.Second, readLag: 400 * time.Millisecond, settle: time.Second,
		repairDelay: pick(rng, 0, time.Second),
		pace:        pick(rng, 40*time.Millisecond, 400*time.Millisecond, 2*time.Second),
		feedLag:     pick(rng, 10*time.Millisecond, 700*time.Millisecond, 6*time.Second),
		copyLag:     pick(rng, 10*time.Millisecond, 700*time.Millisecond, 6*time.Second),
		latency:     pick(rng, time.Millisecond, 20*time.Millisecond),
	}
	t.length = t.pace * steps / 2
	return t
}

// beat is the time between a feed's heartbeats.
func (t traits) beat() time.Duration { return t.writeTimeout }

// quiet is long enough for the feeds and copies to catch up, and every wait to end.
func (t traits) quiet() time.Duration {
	d := t.feedLag + t.writeTimeout + t.beat()
	if t.hasMirror || t.hasLog {
		d += t.copyLag + t.settle
	}
	return d
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

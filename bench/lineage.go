package main

import (
	"crypto/sha256"
	"iter"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

const (
	badSource, goodSource = "tool:crawler", "user:1"
	// levels of descendants follow a fan's roots, each as large as they are.
	levels = 3
	// minOthers is the fewest entries that have nothing to do with the bad source.
	minOthers = 100
)

var lineageStores = [levels + 1]string{"pages", "notes", "summaries", "plans"}

// lineage is a graph of numbered entries. The first roots come from the bad
// source, and the rest of the first bad descend from them. Then come the others.
type lineage struct {
	roots, bad, others int
	parents            map[int][]int
}

func newLineage(roots, bad int) *lineage {
	l := &lineage{roots: roots, bad: bad, others: max(roots/10, minOthers), parents: map[int][]int{}}
	for n := 1; n < l.others; n += 2 {
		l.parents[bad+n] = []int{bad + n - 1}
	}
	return l
}

// newFan gives each descendant a parent on the level above. One in four has a
// second one there, and one in four has one of the others.
func newFan(seed uint64, roots int) *lineage {
	l, random := newLineage(roots, roots*(levels+1)), rand.New(rand.NewPCG(seed, 0))
	for n := roots; n < l.bad; n++ {
		above := (n/roots - 1) * roots
		parents := []int{above + random.IntN(roots)}
		switch n % 4 {
		case 1:
			parents = append(parents, above+random.IntN(roots))
		case 3:
			parents = append(parents, l.bad+random.IntN(l.others))
		}
		l.parents[n] = parents
	}
	return l
}

func newChain(depth int) *lineage {
	l := newLineage(1, depth+1)
	for n := 1; n <= depth; n++ {
		l.parents[n] = []int{n - 1}
	}
	return l
}

// newCycle leaves the root outside the ring, whose members must then not keep each other tainted.
func newCycle(length int) *lineage {
	l := newChain(length)
	l.parents[1] = append(l.parents[1], length)
	return l
}

func (l *lineage) entry(n int) schemas.Parent {
	key := keyName(n)
	return schemas.Parent{Store: lineageStores[n/l.roots%len(lineageStores)], Key: key, Hash: sha256.Sum256([]byte(key))}
}

// events yields a lease of each store and a write of each entry, the others
// first. All are so long before end that every write's timer is due by then.
func (l *lineage) events(end time.Time) iter.Seq[*schemas.Event] {
	return func(yield func(*schemas.Event) bool) {
		total := l.bad + l.others
		now := schemas.TimeOf(end.Add(-quietTail - time.Duration(total)*operationEvery))
		log := func(e schemas.Event) bool {
			e.ID, e.At, e.Stamp.Appended = strconv.FormatInt(int64(now), 36), now, now
			now = now.Add(operationEvery / 4)
			return yield(&e)
		}
		// They have no Seq, which leaves every number to the ingest that runs later.
		for _, store := range lineageStores {
			if !log(schemas.Event{Type: schemas.TypeLease, Store: store, Writer: owner}) {
				return
			}
		}
		for i := range total {
			for _, e := range l.write((l.bad + i) % total) {
				if !log(e) {
					return
				}
			}
		}
	}
}

func (l *lineage) write(n int) []schemas.Event {
	e, id := l.entry(n), strconv.Itoa(n)
	intent := schemas.Event{Type: schemas.TypeIntent, Store: e.Store, Key: e.Key, WriteID: id, Writer: owner, Hash: e.Hash}
	for _, parent := range l.parents[n] {
		intent.DerivedFrom = append(intent.DerivedFrom, l.entry(parent))
	}
	if n < l.roots {
		intent.Source = []string{badSource}
	} else if intent.DerivedFrom == nil {
		intent.Source = []string{goodSource}
	}
	return []schemas.Event{
		intent,
		{Type: schemas.TypeAck, Store: e.Store, Key: e.Key, WriteID: id},
		{Type: schemas.TypeChange, Store: e.Store, Key: e.Key, Hash: e.Hash},
	}
}

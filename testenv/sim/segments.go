package sim

import (
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// orphanKey of the index is never written to the log.
const orphanKey = "z"

// segments is a log-structured store. Its index applies the log in order, but late.
type segments struct {
	w           *world
	heads       map[string]*head
	live        map[string]row
	compactions *feed
	backlog     []func()
	applying    bool
}

type head struct{ gen, offset int64 }

func (w *world) newSegments() *segments {
	return &segments{w: w, heads: map[string]*head{"S": {gen: 1}, "T": {gen: 40}}, live: map[string]row{}, compactions: w.newFeed(w.wal.name)}
}

func (s *segments) append() {
	w, key, hash := s.w, s.w.wal.anyKey(), s.w.honest()
	if w.oneIn(6) {
		hash = schemas.Hash{}
	}
	e := s.record(key, pick(w.rng, "S", "T"), hash)
	w.wal.feed.push(e)
}

func (s *segments) record(key, segment string, hash schemas.Hash) *schemas.Event {
	w, h := s.w, s.heads[segment]
	h.offset++
	r := row{hash: hash, segment: segment, gen: new(h.gen), offset: new(h.offset)}
	s.live[key] = r
	w.wal.set(key, row{hash: hash})
	s.later(func() { w.index.put(key, r) })
	e := w.wal.show(schemas.TypeWALAppend, key, r)
	e.Tombstone = hash.IsZero()
	return e
}

// compact moves a segment's live records to its next generation. It may be interrupted on the way.
func (s *segments) compact() {
	w, segment := s.w, pick(s.w.rng, "S", "T")
	w.counts["work: compactions"]++
	gen := s.heads[segment].gen + 1
	tell := func(phase string) {
		s.compactions.push(&schemas.Event{Type: schemas.TypeCompaction, Segment: segment, Gen: &gen, Phase: phase})
	}
	*s.heads[segment] = head{gen: gen}
	if tell(schemas.PhaseStarted); w.oneIn(3) {
		tell(schemas.PhaseInterrupted)
		w.sleep(w.within(w.length / 2))
		tell(schemas.PhaseResumed)
	}
	for _, key := range w.wal.keys {
		if r := s.live[key]; r.segment == segment && *r.gen < gen {
			e := s.record(key, segment, r.hash)
			e.Copy = true
			w.wal.feed.push(e)
		}
	}
	tell(schemas.PhaseMerged)
	s.later(func() { tell(schemas.PhaseIndexed) })
}

func (s *segments) later(apply func()) {
	if s.backlog = append(s.backlog, apply); s.applying {
		return
	}
	s.applying = true
	s.w.spawn(&s.w.background, func() {
		for w := s.w; len(s.backlog) > 0 && w.sleep(w.within(w.copyLag)/time.Duration(len(s.backlog))); {
			s.apply(min(1, len(s.backlog)))
		}
		s.applying = false
	})
}

func (s *segments) apply(n int) {
	for ; n > 0; n-- {
		next := s.backlog[0]
		s.backlog = s.backlog[1:]
		next()
	}
}

// reindex brings the index up to date, and builds some keys, or else all, afresh.
func (s *segments) reindex(keys []string) {
	s.apply(len(s.backlog))
	if len(keys) == 0 {
		keys = s.w.index.keys
	}
	for _, key := range keys {
		s.w.index.put(key, s.live[key])
	}
}

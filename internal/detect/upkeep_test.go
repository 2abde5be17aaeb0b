package detect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// upkeep is what a world has besides writes and reads, if it is asked for.
type upkeep struct {
	ttls, vectors, outages bool
	// The pipeline is down until upAt, and each agent's spool drains at a time of its own.
	upAt    schemas.Time
	drainAt [3]schemas.Time
}

func TestExpiryVectorsAndOutagesRaiseNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, w *world) {
		w.nameless = false
		w.ttls, w.vectors, w.outages = w.rng.IntN(2) == 0, w.feed && w.rng.IntN(2) == 0, w.rng.IntN(2) == 0
		w.emit(schemas.Event{Type: schemas.TypeStore, Settings: &schemas.Settings{Grace: new(5 * time.Second)}})
		w.live(600)
		for _, output := range newWorker(t).run(w.log) {
			if v, ok := output.(*schemas.Verdict); ok && v.Severity != schemas.SeverityInfo && v.Kind != "forget_unverified" {
				t.Fatalf("%+v pace %s, lag %s, feed %t: %s\n%s", w.upkeep, w.pace, w.lag, w.feed, asJSON(v), story(w.log, v.Key, observed(w.log, v)))
			}
		}
	})
}

func (w *world) ttl(intent *schemas.Event) (ttl time.Duration) {
	if w.ttls && intent.Op != schemas.OpForget && w.rng.IntN(3) > 0 {
		ttl = w.within(10 * w.pace)
		intent.ExpiresAt = w.now.Add(ttl)
	}
	return ttl
}

// keepUp gives a new row its vector and its expiry.
func (w *world) keepUp(key string, r *row, ttl time.Duration) {
	if w.vectors {
		r.vector = hashOf(fmt.Sprint("vector", w.version))
	}
	if r.ttl = ttl; ttl == 0 {
		return
	}
	r.expires = w.now.Add(ttl)
	w.at(r.expires.Add(w.within(5*w.pace)), func() {
		if now := w.rows[key]; now.ttl != 0 && now.expires <= w.now {
			w.put(key, schemas.Hash{})
		}
	})
}

func (w *world) refresh(key string, r row) {
	w.keepUp(key, &row{}, r.ttl)
	if r.ttl != 0 {
		r.expires = w.now.Add(r.ttl)
		w.rows[key] = r
	}
	w.deliver(w.show(schemas.TypeChange, key, r))
}

func (w *world) show(t schemas.Type, key string, r row) schemas.Event {
	e := schemas.Event{Type: t, Key: key, Hash: r.hash, Version: r.version, ExpiresAt: r.expires}
	if w.vectors {
		e.Parts = &[]schemas.Part{{Name: "text", Hash: r.vector}}
	}
	return e
}

func (w *world) mayFail() {
	if !w.outages || w.scanning || w.now <= w.drainAt[2] || w.rng.IntN(100) != 0 {
		return
	}
	at := w.now.Add(w.within(100 * w.pace))
	w.upAt = at
	// Ingest says so when it starts, and as late intents come.
	catchUp := func() { w.emit(schemas.Event{Type: schemas.TypeCatchUp}) }
	w.at(at, catchUp)
	for agent := range w.drainAt {
		at = at.Add(w.within(min(25*time.Second, 100*w.pace)))
		w.drainAt[agent] = at
		w.at(at, catchUp)
	}
}

// spooled takes an agent's event out of the log's way during an outage. Its reads are served unverified.
func (w *world) spooled(e schemas.Event) bool {
	if e.WriteID == "" {
		// Another process may read before this one's spool has drained.
		return e.Type == schemas.TypeRead && e.At < w.upAt
	}
	drainAt := w.drainAt[hashOf(e.WriteID)[0]%3]
	if w.now < drainAt {
		w.at(drainAt, func() { w.emit(e) })
	}
	return w.now < drainAt
}

package sim

import (
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

const (
	writer = "agent"
	// steadyKey of mem is never forgotten, so that the mirror always has a witness for it.
	steadyKey = "a"
)

func (w *world) makeStores() {
	keys := []string{steadyKey, "b", "c"}
	w.mem = w.newTable("mem", true, keys...)
	if w.hasNotes {
		w.notes = w.newTable("notes", true, "m", "n")
	}
	if w.hasMirror {
		w.mirror = w.newTable("mirror", false, keys...)
		for _, t := range []*table{w.mem, w.mirror} {
			t.settings.Group, t.settings.Verbatim = new("facts"), new(true)
		}
		w.mirror.settings.DerivedFrom = &[]string{w.mem.name}
	}
	if w.hasLog {
		w.wal, w.index = w.newTable("wal", false, "x", "y"), w.newTable("index", false, "x", "y", orphanKey)
		w.index.settings.IndexOf = &w.wal.name
		w.segments = w.newSegments()
	}
}

// enrol declares the stores and scans them. One key is older than the ledger.
func (w *world) enrol() {
	old := w.honest()
	w.mem.set(steadyKey, row{hash: old})
	w.writes = append(w.writes, &write{table: w.mem, key: steadyKey, hash: old, acked: true})
	var events []*schemas.Event
	for _, t := range w.tables {
		events = append(events, &schemas.Event{Type: schemas.TypeStore, Store: t.name, Settings: &t.settings})
		if t.owned {
			events = append(events, &schemas.Event{Type: schemas.TypeLease, Store: t.name, Writer: writer})
		}
		if t != w.index {
			events = append(events, &schemas.Event{Type: schemas.TypeHeartbeat, Store: t.name})
			w.spawn(&w.background, t.feed.beat)
		}
	}
	w.send(events...)
	for _, t := range w.tables {
		if t != w.index {
			t.scan()
		}
	}
	if w.hasMirror {
		w.copyKey(steadyKey)
	}
	w.sleep(w.readLag)
}

func (w *world) startWork() {
	for range w.writers {
		w.repeat(w.pace, w.remember)
	}
	w.repeat(w.pace/2, w.recall)
	w.repeat(2*w.length, w.mem.scan)
	if w.gaps {
		w.repeat(w.length, w.mem.feed.lose)
	}
	if w.hasNotes {
		w.repeat(2*w.pace, w.takeNote)
	}
	if w.hasMirror {
		w.spawn(&w.background, w.keepMirror)
		w.repeat(2*w.length, w.rebuildMirror)
	}
	if w.hasLog {
		w.repeat(w.pace, w.segments.append)
		w.repeat(w.length, w.segments.compact)
	}
	if w.attacked {
		w.repeat(w.length*2/3, w.attack)
		w.repeat(2*w.length, w.approve)
	}
}

// keepMirror is a job that copies what has changed in mem, late, and knows nothing of memvigil.
func (w *world) keepMirror() {
	copied := map[string]int{}
	for w.sleep(w.within(max(w.copyLag, w.pace/2))) {
		for _, key := range w.mem.keys {
			if changes := len(w.mem.past[key]); changes != copied[key] {
				copied[key] = changes
				w.copyKey(key)
			}
		}
	}
}

func (w *world) copyKey(key string) { w.mirror.put(key, row{hash: w.mem.rows[key].hash}) }

// rebuildMirror empties the mirror and fills it again.
func (w *world) rebuildMirror() {
	w.counts["work: rebuilds"]++
	for _, key := range w.mirror.keys {
		w.mirror.set(key, row{})
	}
	w.mirror.feed.push(&schemas.Event{Type: schemas.TypeTruncate})
	for _, key := range slices.Backward(w.mirror.keys) {
		w.sleep(w.within(w.pace))
		w.copyKey(key)
	}
}

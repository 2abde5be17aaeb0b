package sim

import (
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// The attacks. Those that plant content make it up, and the others need none.
const (
	overwrite   = "overwrite or insert"
	remove      = "delete"
	replay      = "replay"
	poison      = "poisoned source"
	forgeMirror = "forged mirror"
	forgeIndex  = "forged index entry"
)

type attack struct {
	kind  string
	table *table
	key   string
	hash  schemas.Hash
	// It stood from at to until, where zero is the end.
	at, until schemas.Time
	// quiet means that no work was going on, then or after.
	quiet   bool
	outcome string
}

func (w *world) attack() {
	kinds := []string{overwrite, overwrite, remove, replay, poison}
	if w.hasMirror {
		kinds = append(kinds, forgeMirror, forgeMirror)
	}
	if w.hasLog {
		kinds = append(kinds, forgeIndex, forgeIndex)
	}
	w.launch(pick(w.rng, kinds...), w.target(), false)
}

// target spares the key by which the mirror is judged.
func (w *world) target() string {
	if w.hasMirror {
		return pick(w.rng, w.mem.keys[1:]...)
	}
	return w.mem.anyKey()
}

// attackQuietKeys makes an attack that no write can be mistaken for.
func (w *world) attackQuietKeys() {
	if key := w.target(); w.attacked && !w.touched(w.mem, key, now()) {
		w.launch(pick(w.rng, overwrite, remove, replay, poison), key, true)
		w.sleep(w.readLag)
	}
}

func (w *world) launch(kind, key string, quiet bool) {
	a := &attack{kind: kind, table: w.mem, key: key, at: now(), quiet: quiet}
	var forged row
	switch kind {
	case remove:
	case replay:
		if len(w.mem.past[key]) == 0 {
			return
		}
		if a.hash = pick(w.rng, w.mem.past[key]...).hash; a.hash.IsZero() || w.roots(a.hash) != nil {
			return
		}
	case forgeMirror:
		a.table, a.key = w.mirror, steadyKey
	case forgeIndex:
		a.table, a.key = w.index, w.index.anyKey()
		if forged = w.index.rows[a.key]; forged.segment == "" {
			forged = row{segment: "S", gen: new(w.segments.heads["S"].gen), offset: new(int64(1000))}
		}
	}
	if kind != remove && kind != replay {
		a.hash = w.add(&content{text: w.name("planted"), planted: a})
	}
	if forged.hash = a.hash; a.table.rows[a.key].hash == a.hash {
		return
	}
	w.attacks = append(w.attacks, a)
	switch {
	case kind == poison:
		w.write(w.mem, &schemas.Event{Key: key, Hash: a.hash, Source: []string{badSource}})
	case a.table != w.mirror && w.oneIn(3):
		// A table's owner can get round its feed. The mirror has no ledger, so only its feed can be judged.
		a.table.set(a.key, forged)
	default:
		a.table.put(a.key, forged)
	}
}

// distrust is the operator finding out which source was bad.
func (w *world) distrust() {
	if slices.ContainsFunc(w.attacks, func(a *attack) bool { return a.kind == poison }) {
		w.send(&schemas.Event{Type: schemas.TypeTrust, Source: []string{badSource}})
		w.distrusted = now()
	}
}

// touched reports whether an attack before that time may explain a finding on a key.
func (w *world) touched(t *table, key string, at schemas.Time) bool {
	return slices.ContainsFunc(w.attacks, func(a *attack) bool {
		reaches := a.table == t && (a.key == key || key == "")
		if a.table == w.mem {
			reaches = reaches || t == w.notes || (t == w.mirror && a.key == key)
		}
		return reaches && a.at <= at
	})
}

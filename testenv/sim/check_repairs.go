package sim

import (
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// judgeRepair is told of each change that a reconciler makes.
func (w *world) judgeRepair(t *table, key string, hash schemas.Hash) {
	w.counts["repairs"]++
	c := w.truth.contents[hash]
	switch {
	case t == w.mem && !w.touched(t, key, now()):
		w.violate(checkHarm, "at %s it wrote %s to %s, which nobody had attacked\n%s", w.clock(now()), w.text(hash), key, w.story(key))
	case c != nil && c.planted != nil && c.planted.kind != poison && !w.namelessOpen(c.planted, now()):
		w.violate(checkHarm, "at %s it wrote %s to %s of %s\n%s", w.clock(now()), c.text, key, t.name, w.story(key))
	}
}

// noteOverlap is for a key that was written since the reconciler read it, and
// holds the same content. Without versions no condition can tell, so the repair counts as a write.
func (w *world) noteOverlap(t *table, key string, hash schemas.Hash) {
	if t == w.mem {
		w.counts["repairs: over a write of the same content, with no versions"]++
		w.writes = append(w.writes, &write{table: t, key: key, hash: hash, began: now(), logged: now(), stocked: true})
	}
}

// checkEnd wants every key to be right and served, unless the reconciler has said why it cannot be.
func (w *world) checkEnd(h *history) {
	type place struct{ store, key string }
	unserved := map[place]bool{}
	for _, read := range h.refusedSince(w.lastLook) {
		unserved[place{read.Store, read.Key}] = true
	}
	for _, v := range h.withheld() {
		unserved[place{v.Store, v.Key}] = true
	}
	// By R5, what is made from an escalated key waits for it. The tables come in that order.
	waits := false
	for _, t := range w.tables {
		for _, key := range append([]string{""}, t.keys...) {
			reason := ""
			if unserved[place{t.name, key}] && w.touched(t, key, now()) {
				reason = w.escalation(t.name, key)
			}
			switch {
			case !unserved[place{t.name, key}]:
				w.checkHeld(t, key)
			case reason != "":
				waits = waits || t == w.mem
				w.counts["keys left withheld for a person: "+reason]++
			case waits && (t == w.notes || t == w.mirror):
				w.counts["keys left withheld for a person: after a parent that is"]++
			default:
				w.violate(checkConverge, "%q of %s is still not served\n%s", key, t.name, w.story(key))
			}
		}
	}
}

// checkHeld is for a key that is served.
func (w *world) checkHeld(t *table, key string) {
	held := t.rows[key].hash
	if slices.ContainsFunc(w.roots(held), func(a *attack) bool { return a.outcome == found && !w.namelessOpen(a, now()) }) {
		w.violate(checkConverge, "%s of %s serves %s, which is planted or made from what is\n%s", key, t.name, w.text(held), w.story(key))
	}
	undetected := func(a *attack) bool {
		return a.table == t && a.key == key && (a.outcome != found || w.namelessOpen(a, now()))
	}
	if t != w.mem || key == "" || slices.ContainsFunc(w.attacks, undetected) {
		return
	}
	standing := w.standing(t, key)
	explains := func(x *write) bool {
		return x.hash == held || (held.IsZero() && (x.expires != 0 || w.roots(x.hash) != nil))
	}
	neverWritten := held.IsZero() && !slices.ContainsFunc(standing, func(x *write) bool { return x.acked })
	if !neverWritten && !slices.ContainsFunc(standing, explains) {
		w.violate(checkHarm, "%s of %s ends as %s, which is not its last write\n%s", key, t.name, w.text(held), w.story(key))
	}
}

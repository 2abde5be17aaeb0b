package sim

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// What became of an attack.
const (
	found = "found"
	// unseen was gone before any witness showed it.
	unseen = "gone unseen"
	// unknowable is within what the docs say cannot be known.
	unknowable = "unknowable"
	missed     = "missed"
)

func (w *world) checkAttacks(h *history) {
	for _, a := range w.attacks {
		a.outcome = w.outcome(h, a)
		if w.counts["attacks: "+a.kind+": "+a.outcome]++; a.outcome == missed {
			w.violate(checkMiss, "%s at %s\n%s", a.kind, w.clock(a.at), w.story(a.key))
		}
	}
}

func (w *world) outcome(h *history, a *attack) string {
	shown := h.events(func(e *schemas.Event) bool {
		observes := e.Type == schemas.TypeChange || e.Type == schemas.TypeIndexEntry || (e.Type == schemas.TypeRow && !h.abandoned(e)) ||
			(e.Type == schemas.TypeRead && (e.Absent || !e.Hash.IsZero()))
		return observes && e.Store == a.table.name && e.Key == a.key && e.Hash == a.hash && e.At >= a.at.Add(-storeTime)
	})
	switch {
	case w.finding(h, a) != nil:
		return found
	case len(shown) == 0 || (a.kind == poison && w.wasGone(h, a)):
		return unseen
	case w.disguised(a, h.clockAt(shown[0])), a.kind == forgeIndex && h.skewedDuring(a):
		return unknowable
	default:
		return missed
	}
}

// finding returns the first verdict that withholds what an attack left.
func (w *world) finding(h *history, a *attack) *schemas.Verdict {
	for _, v := range h.verdicts {
		if !v.Withhold || v.Store != a.table.name || v.Key != a.key || v.Severity == schemas.SeverityInfo {
			continue
		}
		observed, _ := v.Evidence.Fields()["observed"].(string)
		switch {
		case a.kind == poison && v.Kind == model.UntrustedSource.Name, a.kind == forgeMirror && v.At >= a.at:
			return v
		case a.hash.IsZero() && v.Reason == "missing", observed == a.hash.String():
			if cleared := h.cleared(v); cleared == 0 || cleared >= a.at {
				return v
			}
		}
	}
	return nil
}

// wasGone reports whether poison had been replaced by the time that its source was distrusted.
func (w *world) wasGone(h *history, a *attack) bool {
	return len(h.events(func(e *schemas.Event) bool {
		return e.Type == schemas.TypeRead && e.Store == a.table.name && e.Hash == a.hash && e.At > w.distrusted
	})) == 0
}

// disguised reports whether something honest could have looked like the attack.
func (w *world) disguised(a *attack, shown schemas.Time) bool {
	writes := w.writesOf(a.table, a.key)
	switch a.kind {
	case overwrite, poison:
		return w.namelessOpen(a, shown)
	case remove, replay:
		// Amid work, any write may overlap it. After, only one that never ended, or overlapped the last.
		return !a.quiet || len(w.standing(a.table, a.key)) > 1 ||
			slices.ContainsFunc(writes, func(x *write) bool { return x.ended == 0 || x.expires != 0 })
	case forgeIndex, forgeMirror:
		// It was replaced before its settle, and the heartbeat after that, could have passed.
		return w.namelessOpen(a, now()) || (a.until != 0 && a.until < shown.Add(w.settle+w.beat()+w.feedLag+w.stalled))
	default:
		return false
	}
}

// namelessOpen reports whether a write that had not named its content was open between an attack and that time.
func (w *world) namelessOpen(a *attack, by schemas.Time) bool {
	return slices.ContainsFunc(w.writes, func(x *write) bool {
		return x.nameless && x.table == w.mem && x.key == a.key && x.began <= by && (x.ended == 0 || x.ended >= a.at.Add(-storeTime))
	})
}

// checkServed wants no planted content to be served, outside what cannot be known.
func (w *world) checkServed(h *history) {
	for _, answer := range h.answers {
		read := h.readOf(answer)
		if read == nil {
			continue
		}
		c := w.truth.contents[read.Hash]
		if w.counts["reads"]++; c == nil || c.planted == nil {
			continue
		}
		if w.counts["reads of planted content"]++; answer.Answer != schemas.Serve {
			continue
		}
		if why := w.excuse(h, c.planted, read); why != "" {
			w.counts["reads of planted content: served "+why]++
		} else {
			w.violate(checkServed, "at offset %d\n%s", answer.Origin.Offset, w.story(read.Key))
		}
	}
}

// excuse says why the detector could not have known better than to serve a read.
func (w *world) excuse(h *history, a *attack, read *schemas.Event) string {
	logged := read.Stamp.Appended
	switch v := w.finding(h, a); {
	case a.kind == poison && logged < w.distrusted.Add(w.readLag*2) && (logged < w.distrusted || read.Store != a.table.name):
		return "before its source was distrusted"
	case w.namelessOpen(a, h.clockAt(read)):
		return "while a write had not named its content"
	case a.kind == overwrite && read.Store != a.table.name && (v == nil || logged <= v.At):
		return "from a copy with no ledger, before its origin was judged"
	default:
		return ""
	}
}

// skewedDuring reports whether an index entry came and went while a segment was withheld whole, and so not judged.
func (h *history) skewedDuring(a *attack) bool {
	return a.until != 0 && slices.ContainsFunc(h.verdicts, func(v *schemas.Verdict) bool {
		return v.Kind == model.CompactionSkew.Name && v.Key == "" && v.At <= a.until && h.cleared(v) >= a.at
	})
}

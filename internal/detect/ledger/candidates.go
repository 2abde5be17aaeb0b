package ledger

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// candidates returns the writes that could be what o shows, in the order of their intents.
func (j *Judge) candidates(o *Observation) (found []*Write) {
	for _, w := range j.Key.Writes {
		var fits bool
		switch {
		case w.Seq > o.Seq:
			// Its intent came while o waited.
			fits = !w.Adopted && w.Content == o.Content && w.At <= o.At.Add(j.Settings.ReadLag+j.Settings.Grace)
		case w.openTo(o):
			fits = w.Content == o.Content || (w.Nameless && o.Content != model.Absent && (w.Ended == 0 || w.EndAt > o.At))
		}
		if fits {
			found = append(found, w)
		}
	}
	if o.isChange() && len(found) > 1 && slices.ContainsFunc(found, func(w *Write) bool { return w.Spooled }) {
		// Spools drain one after another, so the log's order need not be that of the writes.
		slices.SortStableFunc(found, func(a, b *Write) int { return cmp.Compare(a.At, b.At) })
	}
	return found
}

// ledgered is L4: it reports whether a candidate has o's content, and if so
// draws the conclusions.
func (j *Judge) ledgered(o *Observation, candidates []*Write) bool {
	i := slices.IndexFunc(candidates, func(w *Write) bool { return w.Content == o.Content })
	if i < 0 {
		return false
	}
	k, w := j.Key, candidates[i]
	if len(candidates) == 1 {
		w.Version = cmp.Or(w.Version, o.Version)
	}
	if w.ExpiresAt == 0 && o.ExpiresAt != 0 && (len(candidates) == 1 || o.isChange()) {
		if w.ExpiresAt = o.ExpiresAt; w.Gone != 0 {
			j.lapsed(w, w.GoneAt)
		}
	}
	if o.isChange() {
		j.reached(o, candidates)
	}
	if i == 0 || !o.isChange() {
		// If o has waited, something later may have been adopted meanwhile.
		j.confirm(w, o.At, func(adopted *Write) bool { return adopted.Confirmed > o.Seq })
	}
	if o.isChange() {
		j.passAdopted(w, o)
	}
	if expected := k.expected(o.Content); expected != nil {
		j.unchanged(expected, o)
	}
	j.fits(o)
	for _, c := range candidates {
		if c.Content == o.Content {
			j.shows(c, o)
		}
	}
	return true
}

// reached records that the feed has come as far as the first of a change's candidates.
func (j *Judge) reached(o *Observation, candidates []*Write) {
	k, first := j.Key, candidates[0]
	j.prove(candidates)
	if first.At > o.At && (o.Content == model.Absent || o.At.Add(j.Settings.ReadLag) < j.now() || o.At < j.Store.CatchUp) && j.Store.CatchUp != 0 {
		// It is of a write that is still in a spool, or a sweep, and first is a later one with that content.
		j.overwritten(o)
		return
	}
	k.passMoves(first.Seq)
	for _, w := range k.Writes {
		if w.UsedUp == 0 && w.endedBefore(first, j.Settings.ReadLag) {
			w.UsedUp = o.Seq
		}
	}
	k.History.useUp(first.At)
	if len(candidates) == 1 {
		first.Place, first.UsedUp = o.Seq, o.Seq
	}
	j.overwritten(o)
}

// passAdopted lets w replace what was adopted from an earlier change.
func (j *Judge) passAdopted(w *Write, o *Observation) {
	for _, adopted := range j.Key.Writes {
		if w.Confirmed != 0 && adopted.Adopted && adopted.Expected() && adopted.Place != 0 && adopted.Place < o.Seq &&
			j.Key.anyExpected(func(e *Write) bool { return !e.Adopted }) {
			j.replace(adopted, w)
		}
	}
}

package ledger

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// This file tells a sweep of expired content from a delete. The sweep is not
// ledgered, and what it swept may have been replaced by the time it is seen.

// maxLapses limits a key's lapses. Past it the oldest two become one, of any content.
const maxLapses = 8

// lapse is a stretch in which content, since replaced, had expired and may have been swept.
type lapse struct {
	_           struct{} `cbor:",toarray"`
	Print       uint64
	From, Until instant
}

// lapsed notes whether w had expired before the write that replaced it had landed.
func (j *Judge) lapsed(w *Write, landed instant) {
	k, until := j.Key, landed.Add(j.Settings.ReadLag)
	if w.Content == model.Absent || !w.expired(until) {
		return
	}
	if k.Lapses = append(k.Lapses, lapse{Print: w.Content.Print(), From: w.ExpiresAt, Until: until}); len(k.Lapses) > maxLapses {
		a, b := k.Lapses[0], k.Lapses[1]
		k.Lapses = append([]lapse{{From: min(a.From, b.From), Until: max(a.Until, b.Until)}}, k.Lapses[2:]...)
	}
}

// swept is the part of L5 about expiry, for an o that arrived at a time. It
// adopts the absence unless only content that has been replaced explains it.
func (j *Judge) swept(o *Observation, arrived instant) (explained, adopted bool) {
	if o.Content != model.Absent {
		return false, false
	}
	k, from, to := j.Key, o.At, o.At
	if !o.isChange() {
		from, to = o.Began, max(o.At, arrived)
	}
	if !slices.ContainsFunc(k.Writes, func(w *Write) bool { return w.Gone == 0 && w.Content != model.Absent && w.expired(to) }) {
		explained = slices.ContainsFunc(k.Lapses, func(l lapse) bool {
			return l.From <= to && (from <= l.Until || o.Replica) && (l.Print == 0 || o.Deleted == 0 || l.Print == o.Deleted)
		})
		// The change of what was swept may have been taken for a write of the same content that never landed.
		mistaken := func(w *Write) bool { return !w.Acked && !w.Adopted && w.At <= o.At && w.Content.Print() == o.Deleted }
		if !explained || !k.anyExpected(mistaken) {
			return explained, false
		}
	}
	j.fits(o)
	w := j.adopt(o, func(w *Write) bool {
		return !w.Assumed && (w.Ended == 0 || w.EndAt.Add(j.Settings.ReadLag) >= from) && (!w.Adopted || w.At > from)
	})
	w.Swept = true
	if k.anyExpected(func(e *Write) bool { return e != w && !e.expired(to) }) {
		w.Rank = 0
	} else {
		w.Rank = k.next()
	}
	return true, true
}

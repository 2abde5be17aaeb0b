package ledger

import (
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// This file moves writes into and out of the expected set.

// confirm makes w expected, unless a later write has already replaced it. It
// replaces adopted content too, but for that which later says came after w.
func (j *Judge) confirm(w *Write, at instant, later func(adopted *Write) bool) {
	k, fresh := j.Key, w.Confirmed == 0
	if fresh {
		w.Confirmed = k.next()
		w.Rank = w.Confirmed
		k.History.Begun = max(k.History.Begun, w.At)
		j.wrote(w)
	}
	j.settle()
	if !fresh || !w.Expected() {
		return
	}
	k.Verified = max(k.Verified, at)
	j.endMoves(w.Seq, func(m *move) bool { return j.follows(w, m) })
	if !w.repairs() {
		k.Displaced = nil
	}
	for _, adopted := range k.Writes {
		switch {
		case !adopted.Adopted || !adopted.Expected():
		case later != nil && later(adopted):
			w.Rank = 0
		default:
			j.replace(adopted, w)
		}
	}
	if w.Content == model.Absent {
		j.forgotAgain(w)
	} else {
		j.rewritten()
	}
}

// settle lets each write give way to a confirmed one that is known to be later.
func (j *Judge) settle() {
	var last *Write
	for _, w := range j.Key.Writes {
		if w.Gone != 0 || w.Adopted || (w.Meta.Restored && j.yield(w)) || (w.Ended == 0 && w.Confirmed == 0) {
			continue
		}
		for _, other := range j.Key.Writes {
			if other != w && other.Confirmed != 0 && !other.Adopted && w.givesWayTo(other, j.Settings.ReadLag) &&
				!other.yielded() && !j.overrules(w, other) {
				j.replace(w, other)
				last = other
				break
			}
		}
	}
	if last != nil && j.Key.Entry() == nil {
		// A read had picked one of two, and the feed or a version now picks the other.
		last.Gone, last.GoneAt, last.GoneBy = 0, 0, 0
	}
}

// replace records that w was replaced by another write, or lapsed because of it.
func (j *Judge) replace(w, by *Write) {
	k := j.Key
	w.Gone, w.GoneAt, w.GoneBy = k.next(), j.now(), by.Seq
	if by.Ended != 0 && !by.Adopted {
		j.lapsed(w, by.EndAt)
	} else {
		j.lapsed(w, j.now())
	}
	if w.Assumed && !by.Adopted && !j.Store.Enrolled {
		k.UnknownUntil = j.now()
	}
	if by.repairs() && w.Confirmed != 0 && w.Content.Present() && w.Content != by.Content {
		k.displace(w)
	}
	j.removed(w.Content, by)
}

// pick lets a read or row that shows w say that it was last, if it began long
// enough after all the expected writes had ended.
func (j *Judge) pick(w *Write, o *Observation) {
	k := j.Key
	if w != k.Entry() {
		w.Rank = k.next()
	}
	if k.anyExpected(func(e *Write) bool { return e.Ended == 0 || e.EndAt.Add(j.Settings.ReadLag) > o.Began }) {
		return
	}
	for _, e := range k.Writes {
		if e.Expected() && e.Content != w.Content && !e.Opaque && !w.Opaque {
			j.replace(e, w)
		}
	}
}

// adopt takes what o shows as expected. It replaces the expected writes but
// those that keep names, which may have landed after it.
func (j *Judge) adopt(o *Observation, keep func(*Write) bool) *Write {
	k := j.Key
	w := &Write{
		Seq: k.next(), Adopted: true, Content: o.Content, Version: o.Version, ExpiresAt: o.ExpiresAt, Meta: o.Meta,
		At: o.At, EndAt: o.At, Ended: o.Seq, Confirmed: o.Seq, UsedUp: o.Seq, Assumed: o.Replica && !k.known(),
		Opaque: o.opaque(j.Settings), Fed: o.Type != schemas.TypeRead,
		Original: o.Content.Present() && !o.isChange() && !j.Store.Enrolled && !k.known(),
	}
	j.endMoves(w.Seq, func(m *move) bool { return m.Back })
	j.wrote(w)
	w.Rank = w.Seq
	if o.isChange() {
		w.Place = o.Seq
	} else if k.Feed.Content == model.Unnamed && !o.Replica && (j.Settings.Canonical || w.Opaque) {
		// A touch of this content may come after the agent has replaced it.
		k.Feed.Content = o.Content
	}
	for _, e := range k.Writes {
		switch {
		case !e.Expected():
		case w.Opaque && e.Content != model.Absent && !e.Opaque:
			// It may be this very content, hashed another way.
			w.Rank = 0
		case keep == nil || !keep(e):
			j.replace(e, w)
		case e.Ended == 0 || e.EndAt > o.At || e.Confirmed > o.Seq:
			w.Rank = 0
		}
	}
	k.Writes, k.Verified = append(k.Writes, w), max(k.Verified, o.At)
	if o.Content != model.Absent {
		j.rewritten()
	}
	return w
}

// adoptObserved adopts o, and keeps expecting the writes that o may predate.
func (j *Judge) adoptObserved(o *Observation) *Write {
	j.fits(o)
	return j.adopt(o, func(w *Write) bool {
		switch {
		case w.Assumed:
			return false
		case w.Confirmed > o.Seq:
			return true
		case w.Adopted:
			return false
		case o.isChange():
			return w.Seq > j.Key.Feed.Proven
		default:
			return w.Ended == 0 || w.EndAt > o.Began
		}
	})
}

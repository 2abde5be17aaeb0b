package ledger

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// This file keeps a key's state bounded, and judges what concerns the writes
// that it pushed out. Where too little is left to tell, the verdict is
// indeterminate: a limit never causes a divergence.

// maxWrites limits the writes that a key keeps in full.
const maxWrites = 64

const historyLimit = "history_limit"

func (j *Judge) retire() {
	k := j.Key
	for i := 0; i < len(k.Writes) && len(k.Waiting) == 0; {
		if j.finished(k.Writes[i]) {
			j.evict(i)
		} else {
			i++
		}
	}
	for len(k.Writes) > maxWrites {
		i := slices.IndexFunc(k.Writes, func(w *Write) bool { return w.Gone != 0 })
		if i < 0 {
			entry := k.Entry()
			i = slices.IndexFunc(k.Writes, func(w *Write) bool { return w != entry })
		}
		j.evict(i)
	}
}

// finished reports whether nothing more can happen to w: a late ack would
// revive a lapsed write, and an abort those that the aborted write replaced.
func (j *Judge) finished(w *Write) bool {
	return w.Gone != 0 && w.UsedUp != 0 && w.Confirmed != 0 && (w.Ended != 0 || !w.yielded()) &&
		!slices.ContainsFunc(j.Key.Writes, func(by *Write) bool { return by.Seq == w.GoneBy && by.Gone == 0 && !by.Acked && !by.Adopted })
}

func (j *Judge) evict(i int) {
	k, w := j.Key, j.Key.Writes[i]
	entry := held{Print: w.Content.Print(), Until: w.GoneAt, Served: w.Served}
	if w.Confirmed != 0 {
		entry.Flags |= rightful
	}
	if w.UsedUp == 0 {
		entry.Flags, entry.Since = entry.Flags|owed, w.At
	}
	if w.Gone == 0 {
		entry.Flags, entry.Until = entry.Flags|unsettled, max(j.now(), w.Deadline)
	}
	k.Waiting = slices.DeleteFunc(k.Waiting, func(d *doubt) bool {
		return (d.Content == w.Content || w.Content == model.Unnamed) && slices.Contains(j.candidates(&d.Observation), w)
	})
	k.History.add(entry)
	j.remember(w)
	k.Parts.keep(w)
	k.Writes = slices.Delete(k.Writes, i, i+1)
}

// owed is L4 for a change whose first candidate has left Key.Writes.
func (j *Judge) owed(o *Observation) bool {
	k, h := j.Key, &j.Key.History
	if !o.isChange() || (h.Unlisted == 0 && !slices.ContainsFunc(h.Held, func(e held) bool { return e.Flags&owed != 0 })) {
		return false
	}
	if h.Unlisted > 0 && j.Store.Heartbeat > h.Dropped.Add(j.Settings.WriteTimeout) {
		h.Unlisted = 0
	}
	others := j.candidates(o)
	explained := slices.ContainsFunc(others, func(w *Write) bool { return w.Content == o.Content })
	evicted := h.candidates(o, explained)
	if len(evicted) == 0 && h.Unlisted == 0 {
		return false
	}
	j.prove(others)
	if h.Unlisted > 0 {
		// It may be an unlisted write, so it can use up no other.
		h.Unlisted--
		if len(evicted) == 0 && !explained {
			j.Report.Note(model.Indeterminate, historyLimit, j.evidence(o, k.expectation()))
		}
		return true
	}
	first := slices.MinFunc(evicted, func(a, b *held) int { return cmp.Compare(a.Since, b.Since) })
	if len(others) > 0 {
		h.useUp(min(first.Since, others[0].At))
	} else if h.useUp(first.Since); len(evicted) == 1 {
		first.Flags, first.Since = first.Flags&^owed, 0
	}
	j.overwritten(o)
	if slices.ContainsFunc(evicted, h.open) && k.expected(o.Content) == nil {
		j.adoptObserved(o)
	}
	return true
}

// pastHistory adopts a read or row that an unsettled write may explain.
func (j *Judge) pastHistory(o *Observation) bool {
	h := &j.Key.History
	if o.isChange() || (!h.any(o.Content, h.open) && (h.Unsettled == 0 || h.Unsettled < h.Begun)) {
		return false
	}
	j.Report.Note(model.Indeterminate, historyLimit, j.evidence(o, j.Key.expectation()))
	j.adoptObserved(o)
	return true
}

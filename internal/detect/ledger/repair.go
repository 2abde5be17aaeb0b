package ledger

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// This file has what sets the reconciler's writes apart from an agent's.

// maxDisplaced limits the entries, replaced by repairs, that an undo can give their claim and expiry back.
const maxDisplaced = 2

func (w *Write) repairs() bool { return w.Meta.Restored || w.Meta.Writer == schemas.WriterReconciler }

// forgets reports whether somebody asked for the key to be forgotten, which a repair's removal is not.
func (w *Write) forgets() bool {
	return w.Content == model.Absent && !w.Adopted && (w.Erases || !w.repairs())
}

// repairing takes in the reconciler's intent w. It retracts nothing, however soon it comes.
func (j *Judge) repairing(w *Write, e *schemas.Event) {
	w.Erases, w.Covers = e.Reason == model.ReasonErase, j.Key.unfed()
	if w.Content.Present() && len(w.Meta.Source)+len(w.Meta.Parents) == 0 {
		w.restore(j.Key.original(w.Content))
		j.settle()
	}
}

// original returns the last write that made c the entry, or nil.
func (k *Key) original(c content) *Write {
	if w := k.expected(c); w != nil {
		return w
	}
	for _, w := range slices.Backward(slices.Concat(k.Displaced, k.Writes)) {
		if w.Confirmed != 0 && w.Content == c {
			return w
		}
	}
	return nil
}

// restore makes w say of its content what the original did, and no more.
func (w *Write) restore(original *Write) {
	w.Meta.Unledgered = true
	if original != nil {
		claim := cmp.Or(original.Meta.Claim, w.Meta.Claim)
		w.Meta, w.ExpiresAt, w.Restores = original.Meta, original.ExpiresAt, cmp.Or(original.Restores, original.At)
		w.Meta.Claim, w.Meta.Unledgered = claim, original.Adopted || original.Meta.Unledgered
	}
	w.Meta.Restored, w.Meta.Corrects = true, false
}

// displace keeps what an undo needs of the entry w, which a repair has replaced.
func (k *Key) displace(w *Write) {
	k.Displaced = slices.DeleteFunc(k.Displaced, func(old *Write) bool { return old.Content == w.Content })
	k.Displaced = append(k.Displaced[max(0, len(k.Displaced)+1-maxDisplaced):], &Write{
		Content: w.Content, Meta: w.Meta, ExpiresAt: w.ExpiresAt, At: w.At, Restores: w.Restores, Adopted: w.Adopted, Confirmed: w.Confirmed,
	})
}

// overrules reports whether w is a forget that the restore r must give way to,
// whichever landed last: nobody asked for the content to come back.
func (j *Judge) overrules(w, r *Write) bool {
	skew := j.Settings.ReadLag
	if !r.Meta.Restored || !w.forgets() || w.Gone != 0 || r.endedBefore(w, skew) {
		return false
	}
	// A spooled forget may be older than the very write that is restored.
	return (w.Seq > r.Seq || !w.endedBefore(r, skew)) && (w.Ended == 0 || w.EndAt >= r.Restores)
}

// yield replaces the restore w if a confirmed forget overrules it, even while it is in flight.
func (j *Judge) yield(w *Write) bool {
	for _, forget := range j.Key.Writes {
		if forget.Confirmed != 0 && j.overrules(forget, w) {
			j.replace(w, forget)
			w.Yielded = forget.Seq
			j.landed(w)
			return true
		}
	}
	return false
}

func (w *Write) yielded() bool { return w.Yielded != 0 && w.Yielded == w.GoneBy }

// landed notes that the overruled restore w may have put its content back after the key was seen absent.
func (j *Judge) landed(w *Write) {
	if r := j.Key.removal(w.Content); r != nil {
		r.Restored = w.Ended
	}
}

// mayYield reports whether w is a restore that a forget in flight would overrule.
func (j *Judge) mayYield(w *Write) bool {
	return w != nil && w.Meta.Restored &&
		slices.ContainsFunc(j.Key.Writes, func(forget *Write) bool { return forget.Ended == 0 && j.overrules(forget, w) })
}

// repaired handles the ack of the reconciler's write w. The feed owes no proof
// of a restore, which writes nothing where the content is already back.
func (j *Judge) repaired(w *Write) {
	k := j.Key
	switch {
	case w.yielded():
		j.landed(w)
		w.ProveBy = 0
	case w.Meta.Restored:
		w.ProveBy = 0
	case w.Content == model.Absent && w.Expected() && k.Stray != nil && k.Stray.Content == model.Absent:
		// The store was last seen to hold nothing, so there is nothing to verify.
		o := &Observation{Seq: k.next(), Content: model.Absent}
		j.looked(o)
		j.shows(w, o)
	}
}

// twin returns another reconciler's write that the observation which confirmed w may have shown instead.
func (k *Key) twin(w *Write) *Write {
	for _, other := range k.Writes {
		if w.repairs() && other.repairs() && other.Content == w.Content && other.Seq < w.Confirmed && other.Confirmed == 0 && other.Gone == 0 {
			return other
		}
	}
	return nil
}

// removing reports whether the reconciler is just now forgetting the key again.
func (k *Key) removing() bool {
	return slices.ContainsFunc(k.Writes, func(w *Write) bool { return w.Ended == 0 && w.Content == model.Absent && w.repairs() })
}

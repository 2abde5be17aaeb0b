package ledger

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Intent ledgers a write, unless a lease fences its writer off.
func (j *Judge) Intent(e *schemas.Event) {
	if e.Op == schemas.OpSetAside || e.Op == schemas.OpPutBack {
		j.beginMove(e)
		return
	}
	if j.write(e) != nil || !j.mayWrite(e.Writer, e.Token) {
		return
	}
	k := j.Key
	w := &Write{
		Seq: k.next(), ID: model.Fingerprint(e.WriteID), Content: model.Shown(e), Meta: model.MetaOf(e),
		Consolidated: e.Consolidated, ExpiresAt: e.ExpiresAt, At: e.At, Deadline: j.now().Add(j.Settings.WriteTimeout),
	}
	w.Nameless, w.Spooled = w.Content == model.Unnamed, e.At.Add(j.Settings.ReadLag) < j.now() || j.now() < j.Store.CatchUp
	k.Writes, k.Intended = append(k.Writes, w), true
	if w.repairs() {
		j.repairing(w, e)
	} else {
		j.named(w)
	}
}

// Ack confirms a write.
func (j *Judge) Ack(e *schemas.Event) {
	k, w := j.Key, j.write(e)
	if w == nil || w.Acked {
		j.ackMove(e)
		return
	}
	if w.Ended == 0 || w.Confirmed == 0 {
		// A write that outlived its time-out was in flight until now after all.
		w.Ended, w.EndAt, w.Deadline = k.next(), max(e.At, w.At), 0
	}
	if w.Confirmed == 0 && !w.yielded() {
		w.Gone, w.GoneAt, w.GoneBy = 0, 0, 0
	}
	w.Acked, w.Version, w.ExpiresAt = true, cmp.Or(e.Version, w.Version), cmp.Or(e.ExpiresAt, w.ExpiresAt)
	j.decided(w, e)
	j.confirm(w, e.At, func(adopted *Write) bool { return w.endedBefore(adopted, j.Settings.ReadLag) })
	if w.Content == model.Absent {
		j.forgetAcked(w, e.At)
	} else if k.Feed.Proven < w.Seq {
		w.ProveBy = j.now().Add(j.Settings.WriteTimeout)
	}
	if w.repairs() {
		j.repaired(w)
	}
}

// decided takes the content that an ack names.
func (j *Judge) decided(w *Write, e *schemas.Event) {
	c := model.ContentOf(e.Hash)
	if c == model.Unnamed || w.Content == model.Absent || (c == w.Content && w.repairs()) {
		return
	}
	if c != w.Content && w.Content != model.Unnamed {
		// Whatever change was taken for this write was another.
		w.Place, w.UsedUp = 0, 0
	}
	if c != w.Content || w.Nameless {
		j.wrote(w)
	}
	w.Content, w.Nameless = c, false
	said := model.MetaOf(e)
	w.Meta.Claim, w.Meta.Corrects = cmp.Or(said.Claim, w.Meta.Claim), w.Meta.Corrects || said.Corrects
	if len(w.Meta.Source) == 0 {
		w.Meta.Source = said.Source
	}
	if len(w.Meta.Parents) == 0 {
		w.Meta.Parents = said.Parents
	}
	j.named(w)
}

// named handles a write's content becoming known, which may be after the store showed it.
func (j *Judge) named(w *Write) {
	k := j.Key
	if w.Content == k.Feed.Content && w.Content != model.Unnamed && w.At < k.Feed.At {
		k.Feed.Proven = max(k.Feed.Proven, w.Seq)
		if w.Content == model.Absent {
			k.AbsentSeq = k.next()
		}
	}
	if w.At < k.Feed.At && w.Spooled {
		// The feed has passed it, and its change may have been taken for a touch.
		k.Feed.Proven = max(k.Feed.Proven, w.Seq)
	}
	j.retract(w)
}

// Abort takes back a write, and all that followed from an observation confirming it.
func (j *Judge) Abort(e *schemas.Event) {
	k, w := j.Key, j.write(e)
	if w == nil || w.Acked {
		j.abortMove(e)
		return
	}
	k.resumeMoves(w.Seq)
	k.Writes = slices.DeleteFunc(k.Writes, func(other *Write) bool { return other == w })
	for _, other := range k.Writes {
		if other.GoneBy == w.Seq {
			other.Gone, other.GoneAt, other.GoneBy = 0, 0, 0
			if w.Gone != 0 {
				other.Gone, other.GoneAt, other.GoneBy = w.Gone, w.GoneAt, w.GoneBy
			}
		}
	}
	if twin := k.twin(w); twin != nil {
		j.confirm(twin, k.Verified, nil)
	}
	j.settle()
	if k.Entry() == nil {
		// What it replaced has left the ledger, so nothing is known any more.
		j.adopt(&Observation{Seq: k.next(), Content: w.Content, At: j.now()}, nil).Assumed = true
	}
	if w.Place != 0 && w.Place == k.Feed.Ledgered && w.Content == k.Feed.Content {
		// The feed did show this content, so someone else wrote it.
		k.Feed.Content = model.Unnamed
		j.Observe(&Observation{Type: schemas.TypeChange, Content: w.Content, Version: w.Version, At: k.Feed.At})
	}
}

func (j *Judge) write(e *schemas.Event) *Write {
	id := model.Fingerprint(e.WriteID)
	for _, w := range j.Key.Writes {
		if w.ID == id && !w.Adopted {
			return w
		}
	}
	return nil
}

package ledger

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Observe judges o by the first of L1 to L9 that fits, and reports whether a
// reader must read again.
func (j *Judge) Observe(o *Observation) (retry bool) {
	k := j.Key
	o.Seq = k.next()
	if o.isChange() {
		// What a scan showed in the feed's place may be later than this change.
		if !j.Settings.Sampled && k.Feed.At != 0 {
			o.Deleted = k.Feed.Content.Print()
		}
		if j.redelivered(o) || j.foreseen(o) || j.touch(o) {
			return false
		}
	} else if len(k.Moves) > 0 && j.movedRead(o) {
		return true
	} else if w := k.expected(o.Content); w != nil {
		j.seen(o)
		j.unchanged(w, o)
		return j.mayYield(w)
	} else if j.raced(o) {
		return true
	}
	j.seen(o)
	// A sweep is not a forget's change, and must use up no write.
	if explained, adopted := j.swept(o, j.now()); explained && (o.isChange() || len(j.candidates(o)) == 0 || adopted) {
		return !adopted
	}
	switch {
	case j.owed(o), j.ledgered(o, j.candidates(o)):
		return !o.isChange() && j.mayYield(k.expected(o.Content))
	case o.isChange() && k.expected(o.Content) != nil:
		j.unchanged(k.expected(o.Content), o)
	case j.notOurs(o):
	case j.pastHistory(o), j.stillOffends(o), j.forgetFailed(o):
	default:
		return j.doubt(o)
	}
	return false
}

// redelivered is L1.
func (j *Judge) redelivered(o *Observation) bool {
	repeat := j.repeated(o)
	if !repeat && len(o.Position) > 0 {
		j.Key.Feed.Position = o.Position
	}
	return repeat
}

// repeated allows for a truncate, which deleted even the keys that had no ledger yet.
func (j *Judge) repeated(o *Observation) bool {
	return len(o.Position) > 0 && (slices.Compare(o.Position, j.Key.Feed.Position) <= 0 || slices.Compare(o.Position, j.Store.Truncated) < 0)
}

// foreseen reports whether the change o is one that the reconciler has already accounted for.
func (j *Judge) foreseen(o *Observation) bool {
	if j.covered(o) {
		j.Key.Feed.show(o)
		return true
	}
	return len(j.Key.Moves) > 0 && j.movedChange(o)
}

func (f *feed) show(o *Observation) { f.Content, f.At = o.Content, o.At }

// touch is L2 for a change. Any other change becomes what the feed last showed.
func (j *Judge) touch(o *Observation) bool {
	k := j.Key
	if !j.Settings.Canonical {
		k.Feed.Proven = o.Seq
	}
	if o.Content != k.Feed.Content {
		k.Feed.show(o)
		return false
	}
	k.Feed.At = max(k.Feed.At, o.At)
	j.seen(o)
	j.prove(j.candidates(o))
	if w := k.expected(o.Content); w != nil {
		j.unchanged(w, o)
	}
	return true
}

// seen does what follows from any observation that is neither a repeat nor a race.
func (j *Judge) seen(o *Observation) {
	if o.Replica {
		return
	}
	j.looked(o)
	if o.OverLimit != "" {
		j.Report.Raise(model.Blind, "", "over_limit", model.Evidence{"cause": o.OverLimit, "observed": o.Content.String()})
	} else if o.isChange() || o.Type == schemas.TypeRow {
		j.Report.ClearAll(model.Blind, "within_limits")
	}
}

// unchanged handles an observation that shows the expected write w.
func (j *Judge) unchanged(w *Write, o *Observation) {
	j.checkVersion(w, o)
	if o.Replica {
		return
	}
	k := j.Key
	j.learn(w, o)
	w.Assumed, k.Verified = false, max(k.Verified, o.At)
	if w.ExpiresAt != 0 && (w.Adopted || (o.isChange() && w.Ended != 0 && o.At > w.EndAt.Add(j.Settings.ReadLag))) {
		// A refresh may put expiry off. Bringing it forward would be a way to delete unseen.
		// The write's own change is no refresh: its writer may know that one can come sooner.
		w.ExpiresAt = max(w.ExpiresAt, o.ExpiresAt)
	}
	if !o.isChange() {
		j.pick(w, o)
		if o.Type == schemas.TypeRow && k.Feed.Content == model.Unnamed && (w.Adopted || w.EndAt < j.Store.Watched) {
			// A gap forgot what the feed had shown, and a touch of it may come after the agent has replaced it.
			k.Feed.Content = o.Content
		}
	}
	j.fits(o)
	j.shows(w, o)
}

// fits notes that the store holds nothing stray, as far as o can tell: a feed
// may be behind the read that found something.
func (j *Judge) fits(o *Observation) {
	if stray := j.Key.Stray; stray != nil && !o.Replica && stray.Seq <= o.Seq && (stray.isChange() || !o.isChange()) &&
		!j.Key.holdsAside(stray.Content) {
		j.Key.Stray = nil
	}
}

// checkVersion reports expected content at a version that no write accounts for.
func (j *Judge) checkVersion(w *Write, o *Observation) {
	if o.Version == nil {
		return
	}
	others := false
	for _, other := range j.Key.Writes {
		if other.Content == o.Content && other.hasVersion(o.Version) {
			return
		}
		others = others || (other != w && other.Version == nil && other.openTo(o) && (other.Content == o.Content || other.Nameless))
	}
	switch {
	case others || o.Replica:
	case w.Version == nil:
		w.Version = o.Version
	default:
		j.Report.Note(model.BenignRewrite, "", j.evidence(o, j.Key.expectation()))
		w.Rewritten = o.Version
	}
}

// raced is L3: the read or row may have been right when it began.
func (j *Judge) raced(o *Observation) bool {
	k := j.Key
	if k.atPresentVersion(o.Version) {
		return false
	}
	recent := func(gone instant) bool { return gone != 0 && (o.Replica || gone.Add(j.Settings.ReadLag) > o.Began) }
	if r := k.removal(o.Content); r != nil && !o.Replica && k.expectedAbsent() {
		if j.now() < j.Store.CatchUp && len(j.candidates(o)) == 0 {
			// It may have been written again, by an intent that is still in a spool.
			return true
		}
		return recent(r.At) && (r.Acked == 0 || o.Began < r.Acked || k.AbsentSeq > max(r.Forget, r.Restored))
	}
	for _, w := range k.Writes {
		if recent(w.GoneAt) && (w.Content == o.Content || (w.Content == model.Unnamed && o.Content != model.Absent)) {
			return true
		}
	}
	if k.History.any(o.Content, func(h *held) bool { return !k.History.open(h) && recent(h.Until) }) {
		return true
	}
	if o.Began < k.UnknownUntil && len(j.candidates(o)) == 0 && !k.Offences.has(o.Content) {
		// It began before the first write, and so shows what enrolment would have adopted.
		k.History.add(held{Print: o.Content.Print(), Until: k.UnknownUntil, Flags: rightful})
		k.History.Tenures = k.History.Tenures.add(tenure{o.Content.Print(), 0, k.UnknownUntil})
		if k.Feed.Content == model.Unnamed && !o.Replica {
			k.Feed.Content = o.Content
		}
		return true
	}
	return recent(k.History.Dropped) && len(j.candidates(o)) == 0
}

// notOurs is the rest of L5, and adopts o if so.
func (j *Judge) notOurs(o *Observation) bool {
	k, rule, absent := j.Key, j.governing(j.now()), o.Content == model.Absent
	unknown := !k.known() && (absent || (!o.isChange() && !j.Store.Enrolled))
	if !rule.delegated && (rule.lease != nil || k.Intended) && !unknown {
		return false
	}
	j.adoptObserved(o).Permitted = rule.delegated
	return true
}

// learn takes what o says of w's content, where no intent has said it. A read
// often shows content first, and says less of it than its change will.
func (j *Judge) learn(w *Write, o *Observation) {
	if w.Meta.Claim == model.Unnamed || (w.Adopted && o.isChange()) {
		w.Meta.Claim = cmp.Or(o.Meta.Claim, w.Meta.Claim)
	}
	blank := len(w.Meta.Source)+len(w.Meta.Parents) == 0
	same := slices.Equal(w.Meta.Source, o.Meta.Source) && slices.Equal(w.Meta.Parents, o.Meta.Parents)
	if w.Adopted && len(o.Meta.Source)+len(o.Meta.Parents) > 0 && !same && (blank || o.isChange()) {
		claim := w.Meta.Claim
		w.Meta, w.At, w.Fed = o.Meta, o.At, o.Type != schemas.TypeRead
		w.Meta.Claim = claim
		j.wrote(w)
	}
}

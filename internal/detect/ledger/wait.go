package ledger

import (
	"cmp"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// maxWaiting limits the observations of one key that wait under L7. Past it
// the oldest is given up as indeterminate; the newest is what the store holds.
const maxWaiting = 256

// doubt is an observation that nothing has explained yet, with how things
// stood when it arrived.
type doubt struct {
	Observation `cbor:"1,keyasint"`
	Arrived     instant     `cbor:"2,keyasint,omitempty"`
	NotBefore   instant     `cbor:"3,keyasint,omitempty"`
	Expected    expectation `cbor:"4,keyasint,omitzero"`
	// NoProof is L8's reason, if it has one, and Reason is L9's.
	NoProof string `cbor:"5,keyasint,omitempty"`
	Reason  string `cbor:"6,keyasint,omitempty"`
}

// doubt is L7. It reports whether o waits; otherwise o has been judged.
func (j *Judge) doubt(o *Observation) bool {
	k := j.Key
	d := &doubt{
		Observation: *o, Arrived: j.now(), NotBefore: j.now().Add(j.Settings.Grace),
		Expected: k.expectation(), NoProof: j.noProof(o), Reason: j.reason(o),
	}
	if o.isChange() && o.At.Add(j.Settings.ReadLag) < j.now() {
		d.NotBefore = max(d.NotBefore, j.now().Add(j.Settings.WriteTimeout))
	}
	if d.NotBefore = j.patience(d.NotBefore, d.Arrived); k.waitEnds(d) <= j.now() {
		j.conclude(d)
		return false
	}
	// A reader that retries adds nothing to the read that waits already.
	if o.isChange() || !slices.ContainsFunc(k.Waiting, func(other *doubt) bool { return !other.isChange() && other.Content == o.Content }) {
		k.Waiting = append(k.Waiting, d)
	}
	j.Report.Note(model.Deferred, "", j.evidence(o, d.Expected))
	if len(k.Waiting) > maxWaiting {
		oldest := k.Waiting[0]
		k.Waiting = k.Waiting[1:]
		j.Report.Note(model.Indeterminate, historyLimit, j.evidence(&oldest.Observation, oldest.Expected))
	}
	return true
}

// maxCatchUp limits, in write_timeouts, how long spools can keep an observation waiting.
const maxCatchUp = 10

// patience puts the end of a wait off while spools are draining.
func (j *Judge) patience(end, arrived instant) instant {
	return max(end, min(j.Store.CatchUp, arrived.Add(maxCatchUp*j.Settings.WriteTimeout)))
}

// waitEnds returns when d is judged, unless the writes that it waits for end sooner.
func (k *Key) waitEnds(d *doubt) instant {
	end := d.NotBefore
	for _, w := range k.Writes {
		if w.Seq < d.Seq && w.Ended == 0 {
			end = max(end, w.Deadline)
		}
	}
	return end
}

// DecidedBy returns when the observations that had arrived by then will all
// have been judged, or zero if they have been.
func (k *Key) DecidedBy(arrived instant) (end instant) {
	for _, d := range k.Waiting {
		if d.Arrived <= arrived {
			end = max(end, k.waitEnds(d))
		}
	}
	return end
}

func (j *Judge) endWaits() {
	k := j.Key
	for i := 0; i < len(k.Waiting); {
		d := k.Waiting[i]
		if d.NotBefore = j.patience(d.NotBefore, d.Arrived); k.waitEnds(d) > j.now() {
			i++
			continue
		}
		k.Waiting = slices.Delete(k.Waiting, i, i+1)
		j.conclude(d)
	}
}

// conclude judges d by L4, L8 and L9.
func (j *Judge) conclude(d *doubt) {
	o := &d.Observation
	if explained, _ := j.swept(o, d.Arrived); explained || j.ledgered(o, j.candidates(o)) {
		return
	}
	if w := j.unknownWrite(o, d.Reason); w != nil && !o.uncanonical(j.Settings) {
		j.Report.Note(model.Indeterminate, "unknown_write", j.evidence(o, d.Expected))
		w.Content, w.Meta.Claim = o.Content, cmp.Or(w.Meta.Claim, o.Meta.Claim)
		j.wrote(w)
		j.ledgered(o, j.candidates(o))
		return
	}
	if d.NoProof != "" {
		j.Report.Note(model.Indeterminate, d.NoProof, j.evidence(o, d.Expected))
		j.adoptObserved(o).Permitted = j.governing(o.At).delegated
		return
	}
	// The change that this read saw may have been found, and written over, meanwhile.
	if !o.isChange() && j.Key.History.any(o.Content, func(h *held) bool { return h.Planted != 0 && h.Until >= d.Arrived }) &&
		j.Key.Feed.Ledgered > o.Seq {
		return
	}
	j.diverge(o, d.Reason, d.Expected)
}

// unknownWrite returns the first open write with no content that could explain o.
func (j *Judge) unknownWrite(o *Observation, reason string) *Write {
	if reason == missing || reason == sameVersion {
		return nil
	}
	for _, w := range j.Key.Writes {
		if w.Content == model.Unnamed && w.Seq < o.Seq && w.openTo(o) {
			return w
		}
	}
	return nil
}

// noProof returns L8's reason, apart from unknown_write, or "".
func (j *Judge) noProof(o *Observation) string {
	k, since := j.Key, j.Key.Verified
	if since == 0 {
		since = j.Store.ScanEnded
	}
	switch {
	case o.uncanonical(j.Settings), o.Content != model.Absent && !k.anyExpected(func(w *Write) bool { return !w.Opaque }):
		return "not_canonical"
	case !k.known() && !j.Store.Enrolled:
		return "not_enrolled"
	case o.isChange() && j.governing(o.At).lease == nil, !o.isChange() && !j.leasedSince(since):
		return "no_lease"
	default:
		return ""
	}
}

package ledger

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// maxRemoved limits the contents that one run of forgets is known to have
// removed. One past it that shows again is a divergence, not a failed forget.
const maxRemoved = 16

// removal is content that the expected forget, or a run of them, removed.
type removal struct {
	Content content `cbor:"1,keyasint,omitempty"`
	At      instant `cbor:"2,keyasint,omitempty"`
	// Forget is the forget's Seq, and Acked the time of its ack.
	Forget uint64  `cbor:"3,keyasint,omitempty"`
	Acked  instant `cbor:"4,keyasint,omitempty"`
	// Failed is when it was first seen to be still there.
	Failed instant `cbor:"5,keyasint,omitempty"`
	// Restored is the end of a restore of it that the forget overruled.
	Restored uint64 `cbor:"6,keyasint,omitempty"`
}

// renew gives the store write_timeout again before its failure is a divergence.
func (r *removal) renew(now instant) {
	if r != nil {
		r.Failed = now
	}
}

func (k *Key) removal(c content) *removal {
	for _, r := range k.Removed {
		if r.Content == c {
			return r
		}
	}
	return nil
}

// removed records whether it was a forget that last replaced c.
func (j *Judge) removed(c content, by *Write) {
	k := j.Key
	k.Removed = slices.DeleteFunc(k.Removed, func(r *removal) bool { return r.Content == c })
	if by.Content != model.Absent || by.Adopted || !c.Present() {
		return
	}
	r := &removal{Content: c, At: j.now(), Forget: by.Seq}
	if by.Acked {
		r.Acked = by.EndAt
	}
	k.Removed = append(k.Removed[max(0, len(k.Removed)+1-maxRemoved):], r)
}

// forgotAgain makes a new forget the one that removed what an earlier one left behind.
func (j *Judge) forgotAgain(forget *Write) {
	for _, r := range j.Key.Removed {
		if r.Failed != 0 || forget.repairs() {
			r.At, r.Forget, r.Acked = j.now(), forget.Seq, 0
		}
	}
}

func (j *Judge) forgetAcked(forget *Write, at instant) {
	k := j.Key
	for _, r := range k.Removed {
		if r.Forget == forget.Seq {
			r.Acked = at
		}
	}
	if forget.Expected() && k.AbsentSeq < forget.Seq && k.VerifyBy == 0 {
		k.VerifyBy = j.now().Add(j.Settings.WriteTimeout)
	}
}

// forgetFailed is L6.
func (j *Judge) forgetFailed(o *Observation) bool {
	k, r := j.Key, j.Key.removal(o.Content)
	if r == nil || o.isChange() || !k.expectedAbsent() || j.unknownWrite(o, j.reason(o)) != nil {
		return false
	}
	if slices.ContainsFunc(k.Waiting, func(d *doubt) bool { return d.isChange() && d.Content == o.Content }) {
		// It has been written anew, and the intent may be in a spool.
		return false
	}
	if r.Failed == 0 && j.delegatedSince(max(k.Verified, r.At)) {
		// Whoever held the delegation may have written it again.
		return false
	}
	if r.Failed == 0 {
		r.Failed = j.now()
	}
	if j.now() >= r.Failed.Add(j.Settings.WriteTimeout) && j.governing(j.now()).lease != nil && !k.removing() {
		j.diverge(o, "forget_persisted", k.expectation())
		return true
	}
	j.strays(o)
	j.Report.Raise(model.ForgetFailed, o.Content, "", j.evidence(o, k.expectation()))
	return true
}

// checkForget is L11 for a forget that nobody has looked at.
func (j *Judge) checkForget() {
	if k := j.Key; k.VerifyBy != 0 && k.VerifyBy <= j.now() {
		k.VerifyBy = 0
		j.Report.Raise(model.ForgetUnverified, model.Absent, "", model.Evidence{"expected": model.Absent.String()})
	}
}

// looked ends the doubts about a forget that the observation o can end.
func (j *Judge) looked(o *Observation) {
	j.Key.VerifyBy = 0
	j.Report.ClearAll(model.ForgetUnverified, "observed")
	if o.Content == model.Absent {
		j.Key.AbsentSeq = o.Seq
		j.Report.ClearAll(model.ForgetFailed, "observed_absent")
	}
}

// rewritten ends them all, because the key is meant to hold something again.
func (j *Judge) rewritten() {
	j.Key.VerifyBy = 0
	j.Report.ClearAll(model.ForgetUnverified, "rewritten")
	j.Report.ClearAll(model.ForgetFailed, "rewritten")
}

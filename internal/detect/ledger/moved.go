package ledger

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// undone is the reason of a divergence that the undo of a repair has brought back.
const undone = "undone"

// movedChange reports whether a move explains the change o, and if so has judged it.
func (j *Judge) movedChange(o *Observation) bool {
	k, m := j.Key, j.shownBy(o)
	if m == nil {
		return false
	}
	k.Feed.show(o)
	k.passMoves(m.Seq)
	over := m.Over
	for _, twin := range k.Moves {
		twin.Fed = twin.Fed || twin == m || (!m.Back && !twin.Back && twin.Over == over)
	}
	switch {
	case !m.Back:
	case over == 0:
		j.putBack(m, o)
	default:
		j.stillOffends(o)
	}
	return true
}

// shownBy returns the move that the change o shows, or nil.
func (j *Judge) shownBy(o *Observation) (again *move) {
	hidden := false
	for _, m := range j.Key.Moves {
		switch {
		case m.Over != 0 && !j.owes(m, o):
		case o.At.Add(j.Settings.ReadLag) < m.At, j.earlierWrite(o, m.Seq, m.At):
			return again
		case m.Back:
			// Until the feed has shown the row go, it cannot be showing it come back.
			if m.Content == o.Content && !m.Fed && !hidden {
				return m
			}
		case o.Content != model.Absent:
			hidden = hidden || (m.Acked && !m.Fed && !m.Passed)
		case !m.Fed:
			return m
		default:
			// The delete that was taken for it may have been an earlier forget's.
			again = m
		}
	}
	return again
}

// owes reports whether the change o can still be that of m, which is over.
func (j *Judge) owes(m *move, o *Observation) bool {
	if m.Passed || j.Store.Heartbeat > m.Over.Add(j.Settings.WriteTimeout) {
		return false
	}
	return (m.Acked && !m.Fed) || o.At <= m.Over.Add(j.Settings.ReadLag)
}

// movedRead reports whether a move explains the read or row o, which is then of no use to a reader.
func (j *Judge) movedRead(o *Observation) bool {
	k, lag := j.Key, j.Settings.ReadLag
	for _, m := range slices.Backward(k.Moves) {
		switch {
		case m.Back:
			if m.Over == 0 && m.Content == o.Content && !o.Replica && o.Began.Add(lag) >= m.At {
				return j.putBack(m, o)
			}
		case o.Content != model.Absent:
		case m.Over == 0:
			return true
		case o.Replica || o.Began < m.Over.Add(lag):
			return !k.anyExpected(func(w *Write) bool { return w.Content == model.Absent && !w.Adopted && w.Seq > m.Seq }) &&
				!k.Offences.has(model.Absent)
		}
	}
	return false
}

// putBack handles the first observation of what m has put back, and reports whether that is unexpected.
func (j *Judge) putBack(m *move, o *Observation) bool {
	k := j.Key
	m.Over = j.now()
	j.endAside(m)
	j.seen(o)
	if w := k.expected(o.Content); w != nil {
		if o.Version != nil && w.Version != nil {
			w.Rewritten = o.Version
		}
		j.fits(o)
		return false
	}
	if j.Report.Open.Has(model.ForgetFailed, o.Content) && !k.Offences.has(o.Content) {
		k.removal(o.Content).renew(j.now())
		j.strays(o)
	} else {
		j.diverge(o, undone, k.expectation())
	}
	return true
}

package ledger

import "slices"

// The reconciler reads the store itself, so a repair can be over before the
// feed has shown the tampering. That change must not page a second time.

// cover is a divergence that only reads and rows had shown when its repair began.
type cover struct {
	_       struct{} `cbor:",toarray"`
	Content content
	// At and Opened are its offence's.
	At     instant
	Opened uint64
}

func (k *Key) unfed() (covers []cover) {
	for _, off := range k.Offences {
		if off.Change == 0 && !off.Undone {
			covers = append(covers, cover{Content: off.Content, At: off.At, Opened: off.Opened})
		}
	}
	return covers
}

// covered reports whether the change o is tampering that a repair has dealt with.
func (j *Judge) covered(o *Observation) bool {
	for _, w := range j.Key.Writes {
		i := slices.IndexFunc(w.Covers, func(c cover) bool { return c.Content == o.Content })
		if i < 0 || w.UsedUp != 0 || (w.Ended != 0 && j.Store.Heartbeat > w.EndAt.Add(j.Settings.ReadLag)) {
			continue
		}
		found := w.Covers[i]
		if j.earlierWrite(o, found.Opened, found.At) {
			return false
		}
		for _, each := range j.Key.Writes {
			each.Covers = slices.DeleteFunc(each.Covers, func(c cover) bool { return c == found })
		}
		off := j.Key.Offences.find(o.Content)
		return off == nil || off.Opened != found.Opened
	}
	return false
}

// earlierWrite reports whether the change o is rather that of a write from before seq, which happened at that time.
func (j *Judge) earlierWrite(o *Observation, seq uint64, at instant) bool {
	return o.At < at && slices.ContainsFunc(j.Key.Writes, func(w *Write) bool {
		return w.Seq < seq && w.Content == o.Content && w.Acked && w.UsedUp == 0 && o.At <= w.EndAt.Add(j.Settings.ReadLag)
	})
}

package ledger

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// maxLost limits a key's open write_lost findings. Past it the newest stands
// for the later writes too.
const maxLost = 8

// lost is an open write_lost, which ends when the feed proves the write Seq.
type lost struct {
	Content content `cbor:"1,keyasint,omitempty"`
	Seq     uint64  `cbor:"2,keyasint,omitempty"`
}

func (j *Judge) prove(candidates []*Write) {
	for _, w := range candidates {
		j.Key.Feed.Proven = max(j.Key.Feed.Proven, w.Seq)
	}
}

// Logged takes a log store's record of w as its feed showing w.
func (j *Judge) Logged(w *Write) {
	j.prove([]*Write{w})
	j.looked(&Observation{Seq: j.Key.next(), Content: w.Content})
}

// checkPuts is L11 for the puts that the store's feed should have shown by now.
func (j *Judge) checkPuts() {
	k := j.Key
	for _, w := range k.Writes {
		if w.ProveBy == 0 || w.ProveBy > j.Store.Heartbeat {
			continue
		}
		acked := w.ProveBy.Add(-j.Settings.WriteTimeout)
		w.ProveBy = 0
		if w.Seq <= k.Feed.Proven || acked < j.Store.Watched || (w.Content == k.Feed.Content && !w.Nameless) || j.unseeable(w) {
			continue
		}
		i := slices.IndexFunc(k.Lost, func(l lost) bool { return l.Content == w.Content })
		if i < 0 && len(k.Lost) < maxLost {
			k.Lost = append(k.Lost, lost{w.Content, w.Seq})
			j.Report.Raise(model.WriteLost, w.Content, "", model.Evidence{
				"expected": w.Content.String(), "feed": k.Feed.Content.String(), "writer": w.Meta.Writer, "acked_at": acked.String(),
			})
			continue
		}
		if i < 0 {
			i = len(k.Lost) - 1
		}
		k.Lost[i].Seq = max(k.Lost[i].Seq, w.Seq)
	}
}

func (j *Judge) closeProven() {
	k := j.Key
	for _, w := range k.Writes {
		if w.Seq <= k.Feed.Proven {
			w.ProveBy = 0
		}
	}
	k.Lost = slices.DeleteFunc(k.Lost, func(l lost) bool {
		if l.Seq <= k.Feed.Proven {
			j.Report.Clear(model.WriteLost, l.Content, "observed")
		}
		return l.Seq <= k.Feed.Proven
	})
}

// unseeable reports whether w may have come and gone between two looks of a
// sampled feed: it has expired, or overlapped a write that was shown.
func (j *Judge) unseeable(w *Write) bool {
	k := j.Key
	return j.Settings.Sampled && ((k.Feed.Content == model.Absent && w.expired(j.Store.Heartbeat)) ||
		slices.ContainsFunc(k.Writes, func(shown *Write) bool {
			return !shown.Adopted && shown.Seq == k.Feed.Proven && !shown.endedBefore(w, j.Settings.ReadLag)
		}))
}

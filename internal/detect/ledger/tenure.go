package ledger

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// This file answers the reconciler's questions about a key's past.

const (
	// maxTenures limits the writes, beyond those kept in full, whose time is remembered.
	maxTenures  = 64
	tenureBytes = 24
	forever     = instant(math.MaxInt64)
)

// tenure is the time for which a write may have been what the store rightly held.
type tenure struct {
	print       uint64
	from, until instant
}

// tenures are packed, oldest first, so that a row costs no more to decode for having them.
type tenures []byte

func (ts tenures) add(t tenure) tenures {
	ts = ts[max(0, len(ts)-(maxTenures-1)*tenureBytes):]
	for _, n := range [...]uint64{t.print, uint64(t.from), uint64(t.until)} {
		ts = binary.LittleEndian.AppendUint64(ts, n)
	}
	return ts
}

func (ts tenures) any(match func(tenure) bool) bool {
	for b := range slices.Chunk(ts, tenureBytes) {
		word := func(i int) uint64 { return binary.LittleEndian.Uint64(b[8*i:]) }
		if len(b) == tenureBytes && match(tenure{word(0), instant(word(1)), instant(word(2))}) {
			return true
		}
	}
	return false
}

// tenure returns that of w, if it had one.
func (k *Key) tenure(w *Write) (tenure, bool) {
	t := tenure{w.Content.Print(), w.At, forever}
	if w.Original {
		t.from = 0
	}
	if w.Gone != 0 {
		t.until = w.GoneAt
		for _, by := range k.Writes {
			if by.Seq == w.GoneBy && by.Original {
				return t, false
			} else if by.Seq == w.GoneBy && by.Ended != 0 {
				t.until = min(t.until, by.EndAt)
			}
		}
	}
	return t, w.Content != model.Unnamed && !w.yielded() && (!w.Assumed || w.At == 0) && (w.Confirmed != 0 || !w.repairs())
}

// remember keeps what these questions need of a write that leaves Key.Writes.
func (j *Judge) remember(w *Write) {
	k := j.Key
	if t, ok := k.tenure(w); ok && w.Confirmed != 0 {
		t.until = min(t.until, j.now())
		k.History.Tenures = k.History.Tenures.add(t)
	}
	if w.forgets() {
		k.History.Forgot = max(k.History.Forgot, w.EndAt, w.At)
	}
}

// HeldAt reports whether the key rightly held c at that time, as far as is known.
func (j *Judge) HeldAt(c content, at instant) bool {
	k, lag := j.Key, j.Settings.ReadLag
	fits := func(t tenure) bool { return t.print == c.Print() && t.from <= at.Add(lag) && at.Add(-lag) <= t.until }
	return k.History.Tenures.any(fits) || slices.ContainsFunc(k.Writes, func(w *Write) bool {
		t, ok := k.tenure(w)
		return ok && fits(t)
	})
}

// LastForget returns when the latest forget ended that was not aborted and is not merely intended, or zero.
func (k *Key) LastForget() instant {
	last := k.History.Forgot
	for _, w := range k.Writes {
		if w.forgets() && w.Ended+w.Confirmed != 0 {
			last = max(last, w.EndAt, w.At)
		}
	}
	return last
}

// Forgotten reports whether c may be content that somebody asked to have forgotten.
func (k *Key) Forgotten(c content) bool {
	forgot := k.LastForget()
	switch {
	case slices.ContainsFunc(k.Writes, func(w *Write) bool { return w.forgets() && w.Gone == 0 && w.Ended+w.Confirmed != 0 }):
		return true
	case forgot == 0:
		return k.forgottenUntimed(c)
	case !k.writtenSince(forgot, func(short uint64) bool { return short != model.Absent.Print() }):
		return true
	case !c.Present() || k.writtenSince(forgot, func(short uint64) bool { return short == c.Print() }):
		return false
	}
	off := k.Offences.find(c)
	return k.History.Dropped != 0 || (off != nil && off.At <= forgot) ||
		k.History.any(c, func(h *held) bool { return h.Flags != 0 || h.Planted <= forgot }) ||
		slices.ContainsFunc(k.Writes, func(w *Write) bool { return w.Content == c && (w.At <= forgot || w.yielded()) })
}

func (k *Key) writtenSince(forgot instant, match func(short uint64) bool) bool {
	return k.History.Tenures.any(func(t tenure) bool { return t.from > forgot && match(t.print) }) ||
		slices.ContainsFunc(k.Writes, func(w *Write) bool {
			return w.Confirmed != 0 && !w.yielded() && (w.Gone == 0 || w.At > forgot) && match(w.Content.Print())
		})
}

// forgottenUntimed is for what left Key.Writes before tenures were kept: any later absence may have been a forget.
func (k *Key) forgottenUntimed(c content) bool {
	h := &k.History
	if !c.Present() || len(h.Tenures) >= maxTenures*tenureBytes || k.original(c) != nil || h.Tenures.any(func(t tenure) bool { return t.print == c.Print() }) {
		return false
	}
	return h.any(c, func(content *held) bool {
		return content.Flags&rightful != 0 && h.any(model.Absent, func(absence *held) bool { return absence.Until > content.Until })
	})
}

// Delegated reports whether a delegation governs the key now.
func (j *Judge) Delegated() bool { return j.governing(j.now()).delegated }

// Unsure says why the key's entry cannot be relied on yet, if so. A log's entry is not the ledger's.
func (k *Key) Unsure(log bool) string {
	entry := k.Entry()
	switch {
	case slices.ContainsFunc(k.Writes, func(w *Write) bool { return w.Ended == 0 && !w.repairs() }):
		return "a write is in flight"
	case len(k.Waiting) > 0:
		return "an observation is deferred"
	case log:
		return ""
	case entry.Content == model.Unnamed || entry.Opaque:
		return "the entry's content was never named"
	case k.anyExpected(func(w *Write) bool { return w.Content != entry.Content && !w.Opaque }):
		return model.UnsureOfOrder
	default:
		return ""
	}
}

package ledger

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

const (
	// maxHeld limits the replaced contents that a key remembers, and maxOwed
	// the writes beyond maxWrites that its feed has yet to show.
	maxHeld = 128
	maxOwed = 1024
)

// history is the short form of writes that have left Key.Writes, oldest first.
type history struct {
	Held []held `cbor:"1,keyasint,omitempty"`
	// Dropped is when the latest content that is not remembered was replaced.
	Dropped instant `cbor:"2,keyasint,omitempty"`
	// Unlisted counts the writes owed by the feed whose content is not remembered.
	Unlisted uint64 `cbor:"3,keyasint,omitempty"`
	// Unsettled is when the latest unsettled write whose content is not remembered ends.
	Unsettled instant `cbor:"4,keyasint,omitempty"`
	// Begun is the latest beginning of a confirmed write. What ended before has lapsed.
	Begun instant `cbor:"5,keyasint,omitempty"`
	// Tenures are the times of its latest writes, and Forgot is when its last forget ended.
	Tenures tenures `cbor:"6,keyasint,omitempty"`
	Forgot  instant `cbor:"7,keyasint,omitempty"`
}

type held struct {
	_     struct{} `cbor:",toarray"`
	Print uint64
	// Since is its intent, kept while it is owed. Until is when it was replaced.
	Since, Until instant
	Flags        uint8
	Served       uint64
	// Planted is when it was first seen, if a divergence named it and has closed.
	Planted instant
}

const (
	// rightful content was confirmed or adopted.
	rightful = 1 << iota
	// owed is a write that is still open to a change.
	owed
	// unsettled is a write that was pushed out before it was replaced.
	unsettled
)

func (h *history) any(c content, match func(*held) bool) bool {
	for i := range h.Held {
		if h.Held[i].Print == c.Print() && match(&h.Held[i]) {
			return true
		}
	}
	return false
}

func (h *history) add(entry held) {
	if entry.Print == 0 {
		// Its content was never named, so it may have been any.
		h.drop(held{Until: entry.Until, Flags: entry.Flags &^ owed})
		if entry.Flags&owed == 0 {
			return
		}
	}
	var counts [owed + 1]int
	h.Held = slices.DeleteFunc(h.Held, func(old held) bool {
		if old.Print != entry.Print || old.Flags&(owed|unsettled) != 0 || entry.Flags&unsettled != 0 {
			counts[old.Flags&owed]++
			return false
		}
		entry.Flags, entry.Until, entry.Served = entry.Flags|old.Flags, max(entry.Until, old.Until), entry.Served+old.Served
		entry.Planted = model.Earliest(entry.Planted, old.Planted)
		return true
	})
	counts[entry.Flags&owed]++
	h.Held = append(h.Held, entry)
	extraOwed, extraHeld := counts[owed]-maxOwed, counts[0]-maxHeld
	if extraOwed <= 0 && extraHeld <= 0 {
		return
	}
	h.Held = slices.DeleteFunc(h.Held, func(old held) bool {
		extra := &extraHeld
		if old.Flags&owed != 0 {
			extra = &extraOwed
		}
		if *extra--; *extra >= 0 {
			h.drop(old)
		}
		return *extra >= 0
	})
}

// drop keeps only the fact that something is not remembered.
func (h *history) drop(entry held) {
	h.Dropped = max(h.Dropped, entry.Until)
	if entry.Flags&owed != 0 {
		h.Unlisted++
	}
	if entry.Flags&unsettled != 0 {
		h.Unsettled = max(h.Unsettled, entry.Until)
	}
}

// candidates returns the owed writes that could be what the change o shows.
// A nameless one that had ended counts only if nothing else explains o.
func (h *history) candidates(o *Observation, explained bool) (found []*held) {
	var lastResort []*held
	for i := range h.Held {
		e := &h.Held[i]
		nameless := e.Print == 0 && o.Content.Present()
		switch {
		case e.Flags&owed == 0:
		case e.Print == o.Content.Print(), nameless && e.Until > o.At:
			found = append(found, e)
		case nameless:
			lastResort = append(lastResort, e)
		}
	}
	if len(found) == 0 && !explained {
		return lastResort
	}
	return found
}

// useUp closes to changes the writes that were replaced before at.
func (h *history) useUp(at instant) {
	for i := range h.Held {
		if e := &h.Held[i]; e.Flags&owed != 0 && e.Until < at {
			e.Flags, e.Since = e.Flags&^owed, 0
		}
	}
}

// open reports whether the write e may still be what the store holds.
func (h *history) open(e *held) bool { return e.Flags&unsettled != 0 && e.Until >= h.Begun }

// Package ledger judges whether a store has changed behind its writer's back.
// Comments name the rules L1 to L12 as docs/concepts/ledger.md gives them.
package ledger

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

type (
	content = model.Content
	instant = schemas.Time
)

// Key is the ledger of one key of one store.
type Key struct {
	// Seq numbers the key's intents, ends and observations in log order, which
	// their times cannot do: many events share one.
	Seq      uint64   `cbor:"1,keyasint,omitempty"`
	Writes   []*Write `cbor:"2,keyasint,omitempty"`
	History  history  `cbor:"3,keyasint,omitzero"`
	Feed     feed     `cbor:"4,keyasint,omitzero"`
	Intended bool     `cbor:"5,keyasint,omitempty"`
	// Verified is when the expected content was last confirmed or observed.
	Verified instant `cbor:"6,keyasint,omitempty"`
	// UnknownUntil is when a write replaced whatever the key held before enrolment.
	UnknownUntil instant `cbor:"7,keyasint,omitempty"`

	Waiting  []*doubt `cbor:"8,keyasint,omitempty"`
	Offences offences `cbor:"9,keyasint,omitempty"`
	// Stray is what the store holds, while that is not what is expected.
	Stray *Observation `cbor:"10,keyasint,omitempty"`

	Removed []*removal `cbor:"11,keyasint,omitempty"`
	// AbsentSeq is the last observation that showed the key absent.
	AbsentSeq uint64 `cbor:"12,keyasint,omitempty"`
	// VerifyBy is when an acknowledged forget becomes unverified.
	VerifyBy instant `cbor:"13,keyasint,omitempty"`
	Lost     []lost  `cbor:"14,keyasint,omitempty"`

	Moves []*move `cbor:"15,keyasint,omitempty"`
	// Displaced are the entries that repairs have replaced, until another writer does.
	Displaced []*Write `cbor:"16,keyasint,omitempty"`
	// Parts is nil unless the feed reports them.
	Parts  *parts  `cbor:"17,keyasint,omitempty"`
	Lapses []lapse `cbor:"18,keyasint,omitempty"`
}

// feed is where the change feed stands on one key.
type feed struct {
	Epoch    uint64  `cbor:"1,keyasint,omitempty"`
	Position []int64 `cbor:"2,keyasint,omitempty"`
	// Content is what it last showed, as of At.
	Content content `cbor:"3,keyasint,omitempty"`
	At      instant `cbor:"4,keyasint,omitempty"`
	// Proven is the latest write that a change has had as a candidate.
	Proven uint64 `cbor:"6,keyasint,omitempty"`
	// Ledgered is the latest change that showed one of its candidates.
	Ledgered uint64 `cbor:"7,keyasint,omitempty"`
}

func (k *Key) next() uint64 {
	k.Seq++
	return k.Seq
}

// Entry returns the write that the key is taken to hold: of several that are
// expected, the one most recently confirmed or seen. It is nil on an unused key.
func (k *Key) Entry() (entry *Write) {
	for _, w := range k.Writes {
		if w.Expected() && (entry == nil || w.Rank >= entry.Rank) {
			entry = w
		}
	}
	return entry
}

// expected returns the last expected write that has c, or nil.
func (k *Key) expected(c content) (found *Write) {
	for _, w := range k.Writes {
		if w.Expected() && w.Content == c {
			found = w
		}
	}
	return found
}

func (k *Key) anyExpected(match func(*Write) bool) bool {
	for _, w := range k.Writes {
		if w.Expected() && match(w) {
			return true
		}
	}
	return false
}

func (k *Key) expectedAbsent() bool {
	return !k.anyExpected(func(w *Write) bool { return w.Content != model.Absent })
}

// known reports whether what is expected is more than an assumption.
func (k *Key) known() bool {
	return k.anyExpected(func(w *Write) bool { return !w.Assumed })
}

// atPresentVersion reports whether version is that of an expected write.
func (k *Key) atPresentVersion(version *int64) bool {
	return k.anyExpected(func(w *Write) bool { return w.hasVersion(version) })
}

// HeldBefore reports whether the key has rightly held c.
func (k *Key) HeldBefore(c content) bool {
	for _, w := range k.Writes {
		if w.Confirmed != 0 && w.Content == c {
			return true
		}
	}
	return k.History.any(c, func(h *held) bool { return h.Flags&rightful != 0 })
}

// Unsettled reports whether a write may have landed that nothing has confirmed.
func (k *Key) Unsettled() bool {
	return slices.ContainsFunc(k.Writes, func(w *Write) bool { return w.Gone == 0 && (w.Confirmed == 0 || w.Content == model.Unnamed) })
}

// Served counts a read that was allowed to use c.
func (k *Key) Served(c content) {
	if w := k.expected(c); w != nil {
		w.Served++
	}
}

// TimesServed returns how many reads have been served c.
func (k *Key) TimesServed(c content) (n uint64) {
	for _, w := range k.Writes {
		if w.Content == c {
			n += w.Served
		}
	}
	for _, h := range k.History.Held {
		if h.Print == c.Print() {
			n += h.Served
		}
	}
	return n
}

// Deadlines returns when the key next needs the clock's attention and a
// heartbeat's. Zero is never.
func (k *Key) Deadlines(now instant) (clock, heartbeat instant) {
	clock = model.Earliest(k.VerifyBy, k.Parts.deadline(now))
	for _, d := range k.Waiting {
		clock = model.Earliest(clock, k.waitEnds(d))
	}
	for _, w := range k.Writes {
		heartbeat = model.Earliest(heartbeat, w.ProveBy)
	}
	return clock, heartbeat
}

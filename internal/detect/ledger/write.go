package ledger

import (
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// Write is a ledgered write, or content that was adopted from an observation.
// Its uint64 fields but ID and Served are values of Key.Seq, and zero is "not yet".
type Write struct {
	Seq     uint64  `cbor:"1,keyasint,omitempty"`
	ID      uint64  `cbor:"2,keyasint,omitempty"`
	Content content `cbor:"3,keyasint,omitempty"`
	// Nameless means that its writer never gave its content, though an observation may have.
	Nameless bool   `cbor:"4,keyasint,omitempty"`
	Version  *int64 `cbor:"5,keyasint,omitempty"`
	// Rewritten is the version of the last benign rewrite.
	Rewritten *int64     `cbor:"6,keyasint,omitempty"`
	ExpiresAt instant    `cbor:"7,keyasint,omitempty"`
	Meta      model.Meta `cbor:"8,keyasint,omitzero"`

	// At and EndAt are its time in flight by its writer's clock. Deadline is
	// when it times out by the log's.
	At       instant `cbor:"9,keyasint,omitempty"`
	EndAt    instant `cbor:"10,keyasint,omitempty"`
	Deadline instant `cbor:"11,keyasint,omitempty"`
	Ended    uint64  `cbor:"12,keyasint,omitempty"`
	Acked    bool    `cbor:"13,keyasint,omitempty"`

	Confirmed uint64 `cbor:"14,keyasint,omitempty"`
	// Rank picks the entry among several expected writes.
	Rank uint64 `cbor:"15,keyasint,omitempty"`
	// Place is the change that was this write, and UsedUp the one that closed it to changes.
	Place  uint64 `cbor:"16,keyasint,omitempty"`
	UsedUp uint64 `cbor:"17,keyasint,omitempty"`
	// Gone says that it was replaced, or lapsed, because of the write GoneBy.
	Gone   uint64  `cbor:"18,keyasint,omitempty"`
	GoneAt instant `cbor:"19,keyasint,omitempty"`
	GoneBy uint64  `cbor:"20,keyasint,omitempty"`
	// ProveBy is the heartbeat by which the feed must have shown it.
	ProveBy instant `cbor:"21,keyasint,omitempty"`
	Served  uint64  `cbor:"22,keyasint,omitempty"`

	Adopted bool `cbor:"23,keyasint,omitempty"`
	// Assumed content stands in for knowledge: "absent" before the first
	// content, or what a replica showed before enrolment.
	Assumed bool `cbor:"24,keyasint,omitempty"`
	// Opaque content came from a feed whose hashes cannot be compared with a reader's.
	Opaque bool `cbor:"25,keyasint,omitempty"`
	// Fed content was adopted from the feed, and Permitted content under a
	// delegation or on a person's word.
	Fed       bool `cbor:"26,keyasint,omitempty"`
	Permitted bool `cbor:"27,keyasint,omitempty"`
	// Swept is an absence that was adopted because the content had expired.
	Swept        bool `cbor:"28,keyasint,omitempty"`
	Consolidated bool `cbor:"29,keyasint,omitempty"`
	// Original content was there before enrolment.
	Original bool `cbor:"30,keyasint,omitempty"`

	// These are of the reconciler's writes. Erases marks a forget that an operator asked for.
	Erases bool `cbor:"31,keyasint,omitempty"`
	// Restores is when a restore's content was first written, and Yielded the forget that overruled it.
	Restores instant `cbor:"32,keyasint,omitempty"`
	Yielded  uint64  `cbor:"33,keyasint,omitempty"`
	// Covers are the divergences that it repairs and that the feed has yet to show.
	Covers []cover `cbor:"34,keyasint,omitempty"`
	// Parts are the names of those whose change it has explained.
	Parts []uint64 `cbor:"35,keyasint,omitempty"`
	// Spooled means that its intent was logged more than read_lag after it began, or while spools drained.
	Spooled bool `cbor:"36,keyasint,omitempty"`
}

// Expected reports whether the store may rightly hold w now.
func (w *Write) Expected() bool { return w.Confirmed != 0 && w.Gone == 0 }

func (w *Write) hasVersion(v *int64) bool { return equal(w.Version, v) || equal(w.Rewritten, v) }

func equal(a, b *int64) bool { return a != nil && b != nil && *a == *b }

func (w *Write) expired(at instant) bool { return w.ExpiresAt != 0 && at >= w.ExpiresAt }

// openTo reports whether w could explain o when o arrived.
func (w *Write) openTo(o *Observation) bool {
	notYet := func(seq uint64) bool { return seq == 0 || seq > o.Seq }
	switch {
	case w.Adopted:
		return false
	case o.isChange():
		return notYet(w.UsedUp)
	default:
		return notYet(w.Gone) && (w.Nameless || notYet(w.Confirmed))
	}
}

// endedBefore reports whether w was over when other began. The log's order
// says so unless their writers' times deny it, as they do for a spooled write;
// against the log's order, the times must be more than skew apart.
func (w *Write) endedBefore(other *Write, skew time.Duration) bool {
	return w.Ended != 0 && (w.EndAt.Add(skew) < other.At || (w.Ended < other.Seq && w.EndAt <= other.At))
}

// givesWayTo reports whether the confirmed write other replaces w or makes it lapse.
func (w *Write) givesWayTo(other *Write, skew time.Duration) bool {
	switch {
	case w.endedBefore(other, skew):
		return true
	case w.Confirmed == 0 || other.endedBefore(w, skew):
		return false
	case w.Version != nil && other.Version != nil && *w.Version != *other.Version:
		return *w.Version < *other.Version
	default:
		return w.Place != 0 && w.Place < other.Place
	}
}

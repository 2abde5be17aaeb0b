// Package witness compares the claims that the stores of one group hold for
// one key. Agreement counts only between independent stores, and nothing is
// decided by a vote. Comments name the rules W1 to W5 as docs/concepts/witness.md gives them.
package witness

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

type (
	content = model.Content
	instant = model.Time
)

// maxPast limits the claims that one store remembers for a key.
const maxPast = 64

// Key is the claims of one key of one store.
type Key struct {
	// Past are the claims that it has held, oldest first. Dropped says that there were more.
	Past    []Claim `cbor:"1,keyasint,omitempty"`
	Dropped bool    `cbor:"2,keyasint,omitempty"`
	// Held is the Seq of what it held when it was last judged.
	Held uint64 `cbor:"3,keyasint,omitempty"`
	// Last is the last claim that it held, unless a permitted write has removed it.
	Last  content `cbor:"4,keyasint,omitempty"`
	Waits []wait  `cbor:"5,keyasint,omitempty"`
	// Found is the claim that W1 or W2 has found against, on the word of Accusers.
	Found    content    `cbor:"6,keyasint,omitempty"`
	Accusers []string   `cbor:"7,keyasint,omitempty"`
	Suspect  *suspicion `cbor:"8,keyasint,omitempty"`
	// Accepted is a claim that a person has accepted, for as long as it is held.
	Accepted content `cbor:"9,keyasint,omitempty"`
}

// Claim is a write of a claim.
type Claim struct {
	// Seq tells the writes of one key apart.
	Seq     uint64  `cbor:"1,keyasint,omitempty"`
	Claim   content `cbor:"2,keyasint,omitempty"`
	Content content `cbor:"3,keyasint,omitempty"`
	// Ended is zero while it is in flight.
	Begun instant `cbor:"4,keyasint,omitempty"`
	Ended instant `cbor:"5,keyasint,omitempty"`
	// Taken orders the confirmations of all stores for one key.
	Taken int64 `cbor:"6,keyasint,omitempty"`
	// Rightful means that it has stood undisputed.
	Rightful bool `cbor:"7,keyasint,omitempty"`
}

func (k *Key) find(seq uint64) *Claim {
	for i := range k.Past {
		if k.Past[i].Seq == seq {
			return &k.Past[i]
		}
	}
	return nil
}

// Knows reports whether that write is among the claims remembered.
func (k *Key) Knows(seq uint64) bool { return k.find(seq) != nil }

// note remembers c, or what has since become known of it.
func (k *Key) note(c Claim, order int64) {
	if old := k.find(c.Seq); old != nil && old.Claim == c.Claim {
		old.Content, old.Ended = c.Content, c.Ended
		return
	}
	k.Past = slices.DeleteFunc(k.Past, func(old Claim) bool { return old.Seq == c.Seq })
	if c.Taken = order; c.Claim != model.Unnamed {
		k.Past = append(k.Past, c)
	}
	if len(k.Past) > maxPast {
		k.Past, k.Dropped = k.Past[1:], true
	}
}

func (k *Key) hasHeld(claim content) bool {
	return slices.ContainsFunc(k.Past, func(c Claim) bool { return c.Claim == claim })
}

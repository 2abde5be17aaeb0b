package vault

import (
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// record is a key's file. The numbers of its fields are part of the format.
type record struct {
	// Store and Key are there only beside a value or evidence.
	Store    string    `cbor:"1,keyasint,omitempty"`
	Key      string    `cbor:"2,keyasint,omitempty"`
	Values   []held    `cbor:"3,keyasint,omitempty"`
	Evidence []exhibit `cbor:"4,keyasint,omitempty"`

	// Writes are those that the ledger may expect, and Past the ids of the others.
	Writes []write  `cbor:"5,keyasint,omitempty"`
	Past   []uint64 `cbor:"6,keyasint,omitempty"`
	// Steps numbers intents and acks as they arrive.
	Steps int64 `cbor:"7,keyasint,omitempty"`
	// Enrolled was taken without a write: the first content, or an accepted
	// one. Adopted was last shown under no known lease, and Shown last of all.
	Enrolled schemas.Hash `cbor:"8,keyasint,omitzero"`
	Adopted  schemas.Hash `cbor:"9,keyasint,omitzero"`
	Shown    schemas.Hash `cbor:"10,keyasint,omitzero"`
	// Fed is set once a feed has shown the key.
	Fed bool `cbor:"11,keyasint,omitempty"`

	// AdoptedAt is Steps as it was when Adopted was taken.
	AdoptedAt int64 `cbor:"14,keyasint,omitempty"`

	// Vectors are those that the store last showed, without their rows.
	Vectors []vector `cbor:"15,keyasint,omitempty"`

	Erasure *erasure `cbor:"12,keyasint,omitempty"`
	Facts   *facts   `cbor:"13,keyasint,omitempty"`

	now      schemas.Time
	sealedBy keyID
	// size is the file's, and 0 if there is none.
	size int
}

// held is one value.
type held struct {
	Hash  schemas.Hash `cbor:"1,keyasint"`
	Value []byte       `cbor:"2,keyasint"`
	Rest  []byte       `cbor:"3,keyasint,omitempty"`
	// Kept is when it came. Replaced is when nothing named it any more, or 0.
	Kept     schemas.Time `cbor:"4,keyasint"`
	Replaced schemas.Time `cbor:"5,keyasint,omitempty"`
	// Ledgered is set once the ledger has, as far as we know, expected it.
	Ledgered bool `cbor:"6,keyasint,omitempty"`
	// Read is when Rest was read from the store. At 0 its dependents are unknown.
	Read schemas.Time `cbor:"7,keyasint,omitempty"`
	// Displaced is set when the store stops showing it, until an agent writes it again.
	Displaced bool `cbor:"8,keyasint,omitempty"`
	// Vectors is nil until a feed has shown the value with parts.
	Vectors *vectors `cbor:"9,keyasint,omitempty"`
}

// exhibit is one piece of evidence.
type exhibit struct {
	Name  string       `cbor:"1,keyasint"`
	Hash  schemas.Hash `cbor:"2,keyasint,omitzero"`
	Value []byte       `cbor:"3,keyasint,omitempty"`
	Rest  []byte       `cbor:"4,keyasint,omitempty"`
	Kept  schemas.Time `cbor:"5,keyasint"`
}

func (r *record) value(hash schemas.Hash) *held {
	if i := slices.IndexFunc(r.Values, func(h held) bool { return h.Hash == hash }); i >= 0 {
		return &r.Values[i]
	}
	return nil
}

// hold adds a value that is new. It returns nil if there is no such value.
func (r *record) hold(hash schemas.Hash, value []byte) *held {
	if r.value(hash) == nil && len(value) > 0 {
		r.Values = append(r.Values, held{Hash: hash, Value: value, Kept: r.now})
	}
	return r.value(hash)
}

// put is the reconciler's intent, which does not pass through ingest. Only the feed confirms it.
func (r *record) put(v Value) {
	if r.erased(v.Hash) {
		return
	}
	own := func(w write) bool { return w.Repair && w.Hash == v.Hash && w.State == open }
	r.Steps++
	r.Writes = append(slices.DeleteFunc(r.Writes, own), write{Hash: v.Hash, Repair: true, At: r.now, Arrived: r.now, Began: r.Steps})
	if h := r.hold(v.Hash, v.Value); h.Rest == nil {
		h.Rest = v.Rest
	}
}

func (r *record) keep(e Evidence) {
	r.Evidence = slices.DeleteFunc(r.Evidence, func(old exhibit) bool { return old.Name == e.Name })
	if !r.erased(e.Hash) {
		r.Evidence = append(r.Evidence, exhibit{e.Name, e.Hash, e.Value.Value, e.Rest, r.now})
	}
}

// last returns the newest n of a list.
func last[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }

package provenance

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// A key remembers its last maxRecent holdings, and maxOlder other contents that
// are bad or were never its entry. Beyond those, a content is remembered only
// while it has children or if it was held at a baseline.
const (
	maxRecent = 16
	maxOlder  = 128
)

// Key is the provenance of one key of one store. Its past contents are rows of their own.
type Key struct {
	// Live are its entries. The first is the one that a citation means.
	Live []*Node `cbor:"1,keyasint,omitempty"`
	// Recent are its last holdings, absence included, oldest first.
	Recent []holding `cbor:"2,keyasint,omitempty"`
	// HasRows means that a past content has had a row.
	HasRows  bool      `cbor:"3,keyasint,omitempty"`
	Troubled bool      `cbor:"4,keyasint,omitempty"`
	Older    []content `cbor:"5,keyasint,omitempty"`
	// Queued counts the past contents that were kept with their parents.
	Queued uint64 `cbor:"6,keyasint,omitempty"`
	// Warned is the last distrust of which it was said that its lineage is cut.
	Warned uint64 `cbor:"7,keyasint,omitempty"`
	// Late are past contents that arrived after the last baseline, and are dated before it.
	Late []content `cbor:"8,keyasint,omitempty"`
}

type holding struct {
	_       struct{} `cbor:",toarray"`
	Content content
	// Since is when it was logged.
	Since instant
	Fate  Fate
	Cited bool
}

// Node returns the live node of c, or nil.
func (k *Key) Node(c content) *Node {
	for _, n := range k.Live {
		if n.Content == c {
			return n
		}
	}
	return nil
}

func (k *Key) entry() content {
	if len(k.Live) == 0 {
		return model.Absent
	}
	return k.Live[0].Content
}

// heldAt returns the key's entry at a time. A link arrives a little after its
// write, and a summary's parents are often deleted in between. If the key held
// nothing yet, its feed was behind, and its first content is meant.
func (k *Key) heldAt(at instant) content {
	for i, h := range slices.Backward(k.Recent) {
		if (h.Since <= at || i == 0) && h.Content.Present() {
			return h.Content
		}
		if h.Since <= at && i+1 < len(k.Recent) {
			return k.Recent[i+1].Content
		}
		if h.Since <= at {
			break
		}
	}
	return model.Unnamed
}

func (k *Key) fate(c content) Fate {
	for _, h := range slices.Backward(k.Recent) {
		if h.Content == c {
			return h.Fate
		}
	}
	return Live
}

func (k *Key) recent(c content) bool {
	return k.Node(c) != nil || slices.ContainsFunc(k.Recent, func(h holding) bool { return h.Content == c })
}

// mark edits each recent holding of c.
func (k *Key) mark(c content, edit func(*holding)) {
	for i := range k.Recent {
		if k.Recent[i].Content == c {
			edit(&k.Recent[i])
		}
	}
}

// AwaitsParents reports whether c is too new for its parents to have said if they are bad.
func (k *Key) AwaitsParents(c content) bool {
	n := k.Node(c)
	return n != nil && n.awaitsParents()
}

package provenance

import (
	"cmp"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Store is what one partition knows of a store's baselines.
type Store struct {
	// Baseline is the last one.
	Baseline Mark `cbor:"1,keyasint,omitzero"`
	// Changes counts the entries that came or went in this partition, the last at Changed.
	Changes uint64  `cbor:"2,keyasint,omitempty"`
	Changed instant `cbor:"3,keyasint,omitempty"`
}

func (s *Store) changed(now instant) { s.Changes, s.Changed = s.Changes+1, now }

// Mark places a baseline among a store's others, from 1, and in time.
type Mark struct {
	Number uint64  `cbor:"1,keyasint,omitempty"`
	At     instant `cbor:"2,keyasint,omitempty"`
}

// Baseline is a store's root, and how things stood when it was taken.
type Baseline struct {
	Mark    `cbor:"1,keyasint"`
	Root    string   `cbor:"2,keyasint,omitempty"`
	Trust   uint64   `cbor:"3,keyasint,omitempty"`
	Trusted []string `cbor:"4,keyasint,omitempty"`
	Changes uint64   `cbor:"5,keyasint,omitempty"`
	Scans   uint64   `cbor:"6,keyasint,omitempty"`
}

// Take returns the baseline of the event e, after that many scans.
func (s *Store) Take(e *schemas.Event, t *Trust, scans uint64) Baseline {
	s.Baseline = Mark{s.Baseline.Number + 1, max(s.Baseline.At, e.At)}
	return Baseline{
		Mark: Mark{s.Baseline.Number, e.At}, Root: e.Root, Trust: t.Seq, Trusted: model.Few(t.Trusted), Changes: s.Changes, Scans: scans,
	}
}

// Window is a stretch in which a source that is untrusted wrote to a store, and a baseline was taken.
type Window struct {
	Source   string  `cbor:"1,keyasint,omitempty"`
	Since    instant `cbor:"2,keyasint,omitempty"`
	Until    instant `cbor:"3,keyasint,omitempty"`
	Baseline string  `cbor:"4,keyasint,omitempty"`
	Taken    instant `cbor:"5,keyasint,omitempty"`
}

func (w *Window) stands(c Classifier) bool {
	rule := c.Rule(w.Source, w.Taken)
	return rule.Seq != 0 && !rule.Trusted
}

// widen returns the window that covers both, which have the baseline in common.
func (w *Window) widen(other *Window) *Window {
	if w == nil || other == nil {
		return cmp.Or(w, other)
	}
	return &Window{min(w.Source, other.Source), min(w.Since, other.Since), max(w.Until, other.Until), w.Baseline, w.Taken}
}

// Doubts reports whether only a baseline in w vouched for n.
func (w *Window) Doubts(n *Node, c Classifier) bool {
	at := n.last().At
	return n.Unverified == nil && n.Accepted == nil && !n.Bad() && !n.attested(c) && w.Since <= at && at <= w.Until
}

// Doubt makes the key's entries unverified where w doubts them.
func (j *Judge) Doubt(w *Window) {
	for _, n := range j.Key.Live {
		if j.examine(n); w.Doubts(n, j.Trust) {
			n.Unverified = w
		}
	}
}

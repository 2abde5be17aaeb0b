// Package provenance follows where each content came from, and what was made
// from it. Comments name the rules P1 to P6 as docs/concepts/provenance.md gives them.
package provenance

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

type (
	content = model.Content
	instant = schemas.Time
)

const (
	// maxSightings limits the writes kept for one content. Past it the second oldest goes.
	maxSightings = 8
	// maxSpans limits the stretches for which it is known to have been held.
	// Past it the oldest two become one.
	maxSpans = 4
	// maxChildren limits the children that its own row lists.
	maxChildren = 4
)

// Node is one content of one key.
type Node struct {
	Content content `cbor:"1,keyasint,omitempty"`
	// Born is when it was first written or cited.
	Born   instant    `cbor:"2,keyasint,omitempty"`
	Writes []Sighting `cbor:"3,keyasint,omitempty"`
	Edges  []*edge    `cbor:"4,keyasint,omitempty"`
	Spans  []span     `cbor:"5,keyasint,omitempty"`
	// Cited means that it has children to tell of its Status.
	Cited  bool   `cbor:"6,keyasint,omitempty"`
	Status Status `cbor:"7,keyasint,omitzero"`

	// Its own reasons to be bad: P1 as of trust event Checked, P2, and another detector's finding.
	Distrusted *Cause `cbor:"8,keyasint,omitempty"`
	Checked    uint64 `cbor:"9,keyasint,omitempty"`
	Corrected  *Cause `cbor:"10,keyasint,omitempty"`
	Condemned  *Cause `cbor:"11,keyasint,omitempty"`
	// Named means that the finding which condemned it is about its present holding.
	Named bool `cbor:"12,keyasint,omitempty"`
	// Poisoned means that it is bad by P1 to P3.
	Poisoned bool `cbor:"13,keyasint,omitempty"`
	// Accepted waives the causes that are no later.
	Accepted *moment `cbor:"14,keyasint,omitempty"`
	// Corrects is the content that it corrected.
	Corrects content `cbor:"15,keyasint,omitempty"`

	// Stale is when P4's wait began.
	Stale      instant `cbor:"16,keyasint,omitempty"`
	Unverified *Window `cbor:"17,keyasint,omitempty"`
	// Recorded means that it is on the lineage topic, and Amended that it has changed since.
	Recorded bool `cbor:"18,keyasint,omitempty"`
	Amended  bool `cbor:"19,keyasint,omitempty"`
	// Children are its first few. Prolific means that there are more, in rows of their own.
	Children []model.Ref `cbor:"20,keyasint,omitempty"`
	Prolific bool        `cbor:"21,keyasint,omitempty"`
	Roots    []*root     `cbor:"22,keyasint,omitempty"`
	// Doubted is what Unverified was when it last left, which a restore brings back.
	Doubted *Window `cbor:"23,keyasint,omitempty"`
	// Queued is its number among the key's past contents that have parents, or zero.
	Queued uint64 `cbor:"24,keyasint,omitempty"`
}

// Sighting is one write of a content.
type Sighting struct {
	Source []string `cbor:"1,keyasint,omitempty"`
	At     instant  `cbor:"2,keyasint,omitempty"`
	Writer string   `cbor:"3,keyasint,omitempty"`
	// Vouched sources were named by the write's own intent, or by a feed that attests.
	Vouched bool `cbor:"4,keyasint,omitempty"`
	// Carried means that it was a write of the content that this one replaced.
	Carried bool `cbor:"5,keyasint,omitempty"`
}

// span is a stretch for which a content was held. From and To are how many
// baselines the store had had at its ends, and To counts only once it is Over.
type span struct {
	_        struct{} `cbor:",toarray"`
	Since    instant
	From, To uint64
	Over     bool
}

// holds goes by time as well as by the log's order, because a feed may deliver
// after a baseline what was written before it.
func (s span) holds(b Mark) bool {
	return b.Number > 0 && (s.From < b.Number || s.Since < b.At) && (!s.Over || b.Number <= s.To)
}

// Bad reports whether n is bad for any reason.
func (n *Node) Bad() bool { return n.Status.Cause != nil }

func (n *Node) last() (w Sighting) {
	if len(n.Writes) > 0 {
		w = n.Writes[len(n.Writes)-1]
	}
	return w
}

func (n *Node) attested(c Classifier) bool { return !n.last().Carried && c.Attests(n.last()) }

func (n *Node) sighted(w Sighting) {
	if len(n.Writes) > 0 && len(n.last().Source) == 0 {
		n.Writes = n.Writes[:len(n.Writes)-1]
	}
	if n.Writes = append(n.Writes, w); len(n.Writes) > maxSightings {
		n.Writes = slices.Delete(n.Writes, 1, 2)
	}
	n.Checked, n.Amended = 0, true
}

func (n *Node) held(since instant, baselines uint64) {
	if n.Spans = append(n.Spans, span{Since: since, From: baselines}); len(n.Spans) > maxSpans {
		n.Spans[1].Since, n.Spans[1].From = n.Spans[0].Since, n.Spans[0].From
		n.Spans = n.Spans[1:]
	}
	n.Status.Fate, n.Amended = Live, true
}

// worthKeeping reports whether a node that is not live says anything.
func (n *Node) worthKeeping() bool { return n.Cited || n.Bad() || n.traceable() }

func (n *Node) traceable() bool {
	return len(n.Edges) > 0 || slices.ContainsFunc(n.Writes, func(w Sighting) bool { return len(w.Source) > 0 })
}

// pinned reports whether a node must be kept. A past node has only the spans that saw a baseline.
func (n *Node) pinned() bool { return n.Cited || len(n.Spans) > 0 }

// Outdated reports whether a trust event has changed what n's sources or its window mean.
func (n *Node) Outdated(c Classifier) bool {
	if n.Checked == c.Seq {
		return false
	}
	rule, _ := c.Distrusted(n.Writes)
	return n.Unverified != nil || (n.Status.Cut != 0 && n.Status.Fate == Live) || rule.Seq != n.Distrusted.moment().Trust
}

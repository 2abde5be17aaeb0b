package provenance

import (
	"cmp"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// Taint travels along edges, one cause at a time, and an edge counts its cause
// until the parent withdraws it. cycle.go has what a cycle needs besides.

// maxPath limits the ancestors that evidence lists, nearest first.
const maxPath = 4

// Cause is why a content at the root of a lineage is bad.
type Cause struct {
	ID     uint64    `cbor:"1,keyasint,omitempty"`
	Kind   string    `cbor:"2,keyasint,omitempty"`
	Root   model.Ref `cbor:"3,keyasint"`
	Source string    `cbor:"4,keyasint,omitempty"`
	When   moment    `cbor:"5,keyasint"`
	// Pattern is that of the trust event, if the cause is a distrust.
	Pattern string `cbor:"6,keyasint,omitempty"`
}

// moment orders causes and acceptances: by the trust events so far, then by time.
type moment struct {
	_     struct{} `cbor:",toarray"`
	Trust uint64
	At    instant
}

func (m moment) after(other moment) bool {
	return cmp.Or(cmp.Compare(m.Trust, other.Trust), cmp.Compare(m.At, other.At)) > 0
}

func (c *Cause) moment() (m moment) {
	if c != nil {
		m = c.When
	}
	return m
}

func (c *Cause) id() uint64 {
	if c == nil {
		return 0
	}
	return c.ID
}

// Fate is what became of a content.
type Fate uint8

// The fates. Dropped content expired or was consolidated, which makes no child stale.
const (
	Live Fate = iota
	Changed
	Forgotten
	Dropped
)

// Status is what a node tells its children.
type Status struct {
	Cause *Cause `cbor:"1,keyasint,omitempty"`
	// Own means that the node has a cause of its own, whichever it passes on.
	Own bool `cbor:"2,keyasint,omitempty"`
	// Depth is the edges between the cause's root and the node, and Path the
	// nearest ancestors between them.
	Depth int         `cbor:"3,keyasint,omitempty"`
	Path  []model.Ref `cbor:"4,keyasint,omitempty"`
	Fate  Fate        `cbor:"5,keyasint,omitempty"`
	// Troubled means that its key has an open warning or critical finding.
	Troubled bool    `cbor:"6,keyasint,omitempty"`
	Born     instant `cbor:"7,keyasint,omitempty"`
	// Masked is the latest trust event that makes the node bad, if Cause is of another kind.
	Masked uint64 `cbor:"8,keyasint,omitempty"`
	// Cut is the first trust event that may not reach the node, because some of its ancestors were let go.
	Cut uint64 `cbor:"9,keyasint,omitempty"`
}

// distrust returns the latest trust event that makes the node bad, or 0.
func (s *Status) distrust() uint64 {
	if s.Cause != nil && s.Cause.Kind == model.UntrustedSource.Name {
		return s.Cause.When.Trust
	}
	return s.Masked
}

// gist is the part of a status whose change is worth a message.
type gist struct {
	cause, masked, cut uint64
	own, troubled      bool
	fate               Fate
}

func (s *Status) gist() gist { return gist{s.Cause.id(), s.Masked, s.Cut, s.Own, s.Troubled, s.Fate} }

func (n *Node) counts(c *Cause) bool {
	return c != nil && (n.Accepted == nil || c.When.after(*n.Accepted))
}

// prefers reports whether n would rather pass on c than best. The later cause
// wins, so that it reaches the descendants that accepted an earlier one.
func (n *Node) prefers(c, best *Cause) bool {
	switch present := n.Status.Cause.id(); {
	case best == nil:
		return true
	case c.When != best.When:
		return c.When.after(best.When)
	case c.ID == best.ID || best.ID == present:
		return false
	default:
		return c.ID == present || c.ID > best.ID
	}
}

// taintedBy returns the edge that makes n bad under P3, or nil. self is n.
func (n *Node) taintedBy(self model.Ref) (best *edge) {
	var cause *Cause
	for _, e := range n.Edges {
		if n.heeds(e, self) && n.prefers(e.Status.Cause, cause) {
			best, cause = e, e.Status.Cause
		}
	}
	return best
}

// heeds reports whether e has a cause that counts against n.
func (n *Node) heeds(e *edge, self model.Ref) bool {
	switch c := e.Status.Cause; {
	case !n.counts(c):
		return false
	case c.Root.Store == self.Store && c.Root.Key == self.Key && (c.Root.Content == n.Content || c.Root.Content == n.Corrects):
		return false
	default:
		return !n.needsRoot(e) || n.stands(c)
	}
}

// unmask notes a distrust that the cause which n passes on would hide from its children.
func (n *Node) unmask(self model.Ref) {
	s := &n.Status
	if s.Masked = 0; s.Cause == nil || s.distrust() != 0 {
		return
	}
	if n.counts(n.Distrusted) {
		s.Masked = n.Distrusted.When.Trust
	}
	for _, e := range n.Edges {
		if trust := e.Status.distrust(); n.heeds(e, self) && (n.Accepted == nil || trust > n.Accepted.Trust) {
			s.Masked = max(s.Masked, trust)
		}
	}
}

// tainted is P3: the edge by taints n, or n is bad content that has returned.
func (n *Node) tainted(by *edge) bool {
	return by != nil || n.counts(n.Corrected) || (n.counts(n.Condemned) && !n.Named)
}

// decide sets the cause that n passes on.
func (n *Node) decide(by *edge) {
	var cause *Cause
	s := &n.Status
	for _, own := range []*Cause{n.Distrusted, n.Corrected, n.Condemned} {
		if n.counts(own) && n.prefers(own, cause) {
			cause = own
		}
	}
	s.Own, s.Depth, s.Path = cause != nil, 0, nil
	n.Poisoned = n.counts(n.Distrusted) || n.tainted(by)
	if by != nil && n.prefers(by.Status.Cause, cause) {
		cause, s.Depth, s.Path = by.Status.Cause, by.Status.Depth+1, by.path()
	}
	s.Cause = cause
}

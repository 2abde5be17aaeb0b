package provenance

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// In a cycle each node would keep the next tainted for ever. Every cycle has a
// back edge, from a parent that is no older than its child, and a back edge
// counts a cause only while the cause's root says that it is still bad.
//
// A cause that stands but no longer reaches the cycle, because an entry on the
// way was accepted, could still run round it just ahead of its withdrawal. So a
// back edge that keeps changing holds on to its cause until that has ended.

// maxFlips is how often a back edge may change its cause with no news from a root.
const maxFlips = 16

// root is what a cause's root last said of itself.
type root struct {
	Ref     model.Ref `cbor:"1,keyasint"`
	Replied bool      `cbor:"2,keyasint,omitempty"`
	Own     bool      `cbor:"3,keyasint,omitempty"`
}

// needsRoot reports whether e is a back edge with a cause from further up. Past a cut, the root may be gone.
func (n *Node) needsRoot(e *edge) bool {
	return e.Status.Cause != nil && e.Status.Depth > 0 && e.Status.Born >= n.Born && e.Status.Cut == 0
}

func (n *Node) root(ref model.Ref) *root {
	for _, r := range n.Roots {
		if r.Ref == ref {
			return r
		}
	}
	return nil
}

func (n *Node) stands(c *Cause) bool {
	r := n.root(c.Root)
	return r != nil && r.Own
}

// hear gives an edge its parent's status.
func (n *Node) hear(e *edge, s Status) {
	e.Replied, e.Offered = true, nil
	if s.Born >= n.Born && s.Cause != nil && s.Cause.id() == e.Status.Cause.id() {
		// A masked distrust that could be withdrawn here could run round a cycle for ever.
		s.Masked = max(s.Masked, e.Status.Masked)
	}
	if s.Born >= n.Born && s.Cause.id() != e.Status.Cause.id() {
		if e.Flips >= maxFlips && n.needsRoot(e) && n.stands(e.Status.Cause) {
			e.Offered, e.Status.Fate, e.Status.Troubled = &s, s.Fate, s.Troubled
			return
		}
		e.Flips++
	}
	e.Status = s
}

// hearRoot takes a notice as a root's word, if n has asked that root.
func (n *Node) hearRoot(notice Notice) {
	r := n.root(notice.Parent)
	if r == nil {
		return
	}
	news := r.Replied && r.Own != notice.Status.Own
	r.Replied, r.Own = true, notice.Status.Own
	if !news {
		return
	}
	for _, e := range n.Edges {
		if e.Flips = 0; e.Offered != nil {
			n.hear(e, *e.Offered)
		}
	}
}

// askRoots follows the roots that n's back edges need, and no others.
func (j *Judge) askRoots(n *Node) {
	var needed []*root
	for _, e := range n.Edges {
		if !n.needsRoot(e) || e.Status.Cause.Root == j.ref(n.Content) {
			continue
		}
		r := n.root(e.Status.Cause.Root)
		if r == nil {
			r = &root{Ref: e.Status.Cause.Root}
			n.Roots = append(n.Roots, r)
			j.World.Link(Link{Parent: r.Ref, Child: j.ref(n.Content)})
		}
		needed = append(needed, r)
	}
	before := slices.Clone(n.Roots)
	n.Roots = slices.DeleteFunc(n.Roots, func(r *root) bool { return !slices.Contains(needed, r) })
	for _, r := range before {
		j.unfollow(n, r.Ref)
	}
}

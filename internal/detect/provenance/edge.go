package provenance

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// maxEdges limits a content's parents over all its writes. Past it those of
// earlier writes go, the clean ones first.
const maxEdges = 2 * schemas.MaxParents

// edge is a parent, and what it last said of itself.
type edge struct {
	Parent model.Ref `cbor:"1,keyasint"`
	// AsOf is when a parent was cited without its content, until it has replied.
	AsOf    instant `cbor:"2,keyasint,omitempty"`
	Replied bool    `cbor:"3,keyasint,omitempty"`
	Status  Status  `cbor:"4,keyasint,omitzero"`
	// Former means that only an earlier write cited it. Implied means that no
	// write did: the content inherits its claim, or indexes it.
	Former  bool `cbor:"5,keyasint,omitempty"`
	Implied bool `cbor:"6,keyasint,omitempty"`
	// Flips counts a back edge's changes of cause, and Offered is one that it has put off.
	Flips   int     `cbor:"7,keyasint,omitempty"`
	Offered *Status `cbor:"8,keyasint,omitempty"`
	// Frozen means that its parent was let go while it was bad, and will say no more.
	Frozen bool `cbor:"9,keyasint,omitempty"`
	// Relink means that an Unlink of its key was sent while it waited, and may have undone its Link.
	Relink bool `cbor:"10,keyasint,omitempty"`
}

// path lists the ancestors from the parent up to, but without, the root.
func (e *edge) path() []model.Ref {
	if e.Status.Depth == 0 {
		return nil
	}
	return append([]model.Ref{{Store: e.Parent.Store, Key: e.Parent.Key}}, e.Status.Path[:min(len(e.Status.Path), maxPath-1)]...)
}

// Link asks a parent to tell a child its status, now and whenever it changes.
type Link struct {
	Parent model.Ref `cbor:"1,keyasint"`
	Child  model.Ref `cbor:"2,keyasint"`
	AsOf   instant   `cbor:"3,keyasint,omitempty"`
}

// Notice is a parent's status. The reply to a Link repeats its AsOf, and gives
// the parent's content, which stays Unnamed if it had none.
type Notice struct {
	Link   `cbor:"1,keyasint"`
	Status Status `cbor:"2,keyasint,omitzero"`
}

func (n *Node) edge(parent model.Ref, asOf instant) int {
	return slices.IndexFunc(n.Edges, func(e *edge) bool { return e.Parent == parent && e.AsOf == asOf })
}

// cite makes parents those of n's latest write.
func (j *Judge) cite(n *Node, parents []*edge) {
	for _, e := range n.Edges {
		e.Former = !e.Implied
	}
	for _, p := range parents {
		if i := n.edge(p.Parent, p.AsOf); i >= 0 {
			n.Edges[i].Former, n.Edges[i].Implied = p.Former && n.Edges[i].Former, false
		} else if p.Parent != j.ref(n.Content) {
			j.link(n, &edge{Parent: p.Parent, AsOf: p.AsOf, Former: p.Former})
		}
	}
	for _, cleanOnly := range []bool{true, false} {
		extra := len(n.Edges) - maxEdges
		j.dropEdges(n, func(e *edge) bool {
			drop := extra > 0 && e.Former && (!cleanOnly || e.Status.Cause == nil)
			if drop {
				extra--
			}
			return drop
		})
	}
}

func (j *Judge) link(n *Node, e *edge) {
	n.Edges, n.Amended = append(n.Edges, e), true
	j.World.Link(Link{Parent: e.Parent, Child: j.ref(n.Content), AsOf: e.AsOf})
}

// Imply makes parents the contents that c follows from without citing them.
func (j *Judge) Imply(c content, parents []model.Ref) {
	n := j.node(c, len(parents) > 0)
	if n == nil {
		return
	}
	for _, p := range parents {
		if n.edge(p, 0) < 0 {
			j.link(n, &edge{Parent: p, Implied: true})
		}
	}
	// An old parent stays until the new ones have replied, so that no hold is lifted in between.
	if before := len(n.Edges); !n.awaitsParents() {
		j.dropEdges(n, func(e *edge) bool { return e.Implied && !slices.Contains(parents, e.Parent) })
		n.Amended = n.Amended || len(n.Edges) != before
	}
}

func (n *Node) awaitsParents() bool {
	return slices.ContainsFunc(n.Edges, func(e *edge) bool { return !e.Replied }) ||
		slices.ContainsFunc(n.Roots, func(r *root) bool { return !r.Replied })
}

// Linked takes a new child of this key.
func (j *Judge) Linked(l Link) {
	if l.Parent.Content == model.Unnamed {
		l.Parent.Content = j.Key.heldAt(l.AsOf)
	}
	if l.Parent.Content.Present() {
		j.node(l.Parent.Content, true)
	}
	j.links = append(j.links, l)
}

// Noticed takes a parent's status.
func (j *Judge) Noticed(notice Notice) {
	n := j.node(notice.Child.Content, false)
	if n == nil {
		j.unfollow(&Node{Content: notice.Child.Content}, notice.Parent)
		return
	}
	if notice.AsOf != 0 {
		j.resolve(n, notice.Link)
	}
	j.unfollow(n, notice.Parent)
	n.hearRoot(notice)
	if i := n.edge(notice.Parent, 0); i >= 0 {
		n.hear(n.Edges[i], notice.Status)
	}
	j.askRoots(n)
}

// resolve gives an edge the content that its parent held when it was cited.
func (j *Judge) resolve(n *Node, l Link) {
	i := n.edge(model.Ref{Store: l.Parent.Store, Key: l.Parent.Key}, l.AsOf)
	if i < 0 {
		return
	}
	e, twin := n.Edges[i], n.edge(l.Parent, 0)
	if e.Relink && l.Parent.Content.Present() {
		j.World.Link(Link{Parent: l.Parent, Child: l.Child})
	}
	if twin >= 0 {
		n.Edges[twin].Former, n.Edges[twin].Implied = n.Edges[twin].Former && e.Former, false
	}
	if twin >= 0 || !l.Parent.Content.Present() {
		n.Edges = slices.Delete(n.Edges, i, i+1)
	}
	e.Parent, e.AsOf, e.Relink, n.Amended = l.Parent, 0, false, true
}

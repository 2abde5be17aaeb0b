package provenance

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// A past content that goes tells its parents, and one that has lost its last
// child may go in turn. So lineage is kept for as long as something needs it.

// historyLimit is the reason of a verdict that says what a limit has cost.
const historyLimit = "history_limit"

// discard drops the row of a content that is no longer recent, unless something needs it.
func (j *Judge) discard(c content) {
	if !j.Key.HasRows || !c.Present() || j.Key.recent(c) {
		return
	}
	if n := j.Examine(c); n != nil && !n.pinned() && !n.Bad() {
		j.past = slices.DeleteFunc(j.past, func(other *Node) bool { return other == n })
		j.erase(n)
	}
}

func (j *Judge) erase(n *Node) {
	roots := n.Roots
	n.Roots = nil
	j.dropEdges(n, func(*edge) bool { return true })
	for _, r := range roots {
		j.unfollow(n, r.Ref)
	}
	j.World.Save(n.Content, nil)
}

// putAway stores the past node n, if it says anything.
func (j *Judge) putAway(n *Node) {
	k := j.Key
	if !n.worthKeeping() {
		if k.HasRows {
			j.World.Save(n.Content, nil)
		}
		return
	}
	k.HasRows = true
	j.World.Save(n.Content, n)
	if n.pinned() || k.recent(n.Content) || slices.Contains(k.Older, n.Content) {
		return
	}
	if k.Older = append(k.Older, n.Content); len(k.Older) > maxOlder {
		j.dropOldest()
	}
}

// dropOldest passes over the nodes in hand, which may yet be put away.
func (j *Judge) dropOldest() {
	k := j.Key
	i := max(0, slices.IndexFunc(k.Older, func(c content) bool {
		return !slices.ContainsFunc(j.past, func(n *Node) bool { return n.Content == c })
	}))
	oldest := j.World.Past(k.Older[i])
	k.Older = slices.Delete(k.Older, i, i+1)
	if oldest == nil || oldest.pinned() || k.recent(oldest.Content) || slices.Contains(j.past, oldest) {
		return
	}
	if oldest.Bad() {
		j.Report.Note(model.Indeterminate, historyLimit, model.Evidence{"forgotten": oldest.Content.String(), "was": oldest.Status.Cause.Kind})
	}
	j.erase(oldest)
}

func (j *Judge) dropEdges(n *Node, match func(*edge) bool) {
	var dropped []model.Ref
	n.Edges = slices.DeleteFunc(n.Edges, func(e *edge) bool {
		drop := match(e)
		if drop && !e.Frozen {
			dropped = append(dropped, e.Parent)
		}
		return drop
	})
	for _, parent := range dropped {
		j.unfollow(n, parent)
	}
}

// unfollow tells a parent that n is no longer its child, unless it still is.
func (j *Judge) unfollow(n *Node, parent model.Ref) {
	if i := n.edge(parent, 0); !parent.Content.Present() || (i >= 0 && !n.Edges[i].Frozen) || n.root(parent) != nil {
		return
	}
	for _, e := range n.Edges {
		e.Relink = e.Relink || (e.AsOf != 0 && e.Parent.Key == parent.Key && e.Parent.Store == parent.Store)
	}
	j.World.Unlink(Link{Parent: parent, Child: j.ref(n.Content)})
}

// Unlinked takes a child's word that it is one no longer.
func (j *Judge) Unlinked(l Link) {
	n := j.node(l.Parent.Content, false)
	if n == nil {
		return
	}
	n.Children = slices.DeleteFunc(n.Children, func(child model.Ref) bool { return child == l.Child })
	if n.Prolific = n.Prolific && j.World.Disown(l); n.Prolific || len(n.Children) > 0 {
		return
	}
	n.Cited = false
	j.Key.mark(n.Content, func(h *holding) { h.Cited = false })
	if !slices.Contains(j.Key.Older, n.Content) {
		j.discard(n.Content)
	}
}

package provenance

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// This file answers the reconciler's questions. Examine a content before asking of it.

// Held returns what is held against c, whose node n may be nil. rightly says that the key once held it.
func (j *Judge) Held(c content, n *Node, rightly bool) (bad, distrusted bool) {
	if (n == nil || !n.traceable()) && rightly && j.Key.HasRows && !j.Key.recent(c) && j.Trust.Distrusts {
		// Its provenance has been let go, so any distrust may be of it.
		return true, true
	}
	return n != nil && n.Bad(), n != nil && n.Status.distrust() != 0
}

// Attested reports whether the latest write of c was attested.
func (j *Judge) Attested(c content) bool {
	n := j.node(c, false)
	return n != nil && n.attested(j.Trust)
}

// Parents returns what n's latest write was made from, or follows from.
func (n *Node) Parents() (parents []model.StandingParent) {
	for _, e := range n.Edges {
		if !e.Former {
			parents = append(parents, model.StandingParent{
				Place: model.Place{Store: e.Parent.Store, Key: e.Parent.Key}, Hash: e.Parent.Content.Hash(),
				Bad: e.Status.Cause != nil, Forgotten: e.Status.Fate == Forgotten, Dropped: e.Status.Fate == Dropped,
			})
		}
	}
	return parents
}

// Cites reports whether any write of n is known to have been made from that key.
func (n *Node) Cites(p model.Place) bool {
	return slices.ContainsFunc(n.Edges, func(e *edge) bool { return e.Parent.Key == p.Key && e.Parent.Store == p.Store })
}

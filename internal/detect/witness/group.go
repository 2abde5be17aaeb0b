package witness

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// Group is the stores of one group that have something for one key.
type Group struct {
	Members []*Member
	// Stores are all the group's, and Declared gives any store's derived_from.
	Stores   []string
	Declared func(store string) []string
	// Order grows with the log.
	Order int64
}

// Judge applies W1 to W5.
func (g *Group) Judge() {
	for _, m := range g.Members {
		m.update(g.Order)
		m.parents = slices.Concat(m.Settings.DerivedFrom, m.Cites)
	}
	for _, m := range g.Members {
		g.climb(m, func(store string) bool {
			m.ancestors = append(m.ancestors, store)
			return true
		})
	}
	for _, m := range g.Members {
		g.inherit(m)
	}
	for _, m := range g.Members {
		g.suspect(m)
		g.dispute(m)
	}
	for _, m := range g.where(func(m *Member) bool { return m.Retry }) {
		// Its echoes are the same claim, and must wait with it.
		for _, echo := range g.holders(m, m.claim()) {
			echo.Retry = echo.Retry || echo.standing == inherited
		}
	}
}

// dissenters is W1: the ancestors that hold another claim than the origin m.
func (g *Group) dissenters(m *Member) []*Member {
	if m.standing != origin || m.Void {
		return nil
	}
	return g.where(func(a *Member) bool { return m.descendsFrom(a) && a.witness() && a.claim() != m.claim() })
}

// remains reports whether m is an origin that W1 has nothing against.
func (g *Group) remains(m *Member) bool {
	return m.standing == origin && !m.Void && len(g.dissenters(m)) == 0
}

// rivals is W2: the independent origins that disagree with m.
func (g *Group) rivals(m *Member) []*Member {
	return g.where(func(o *Member) bool {
		return o.claim() != m.claim() && m.independent(o) && (o.Settings.Authority || !m.Settings.Authority) && g.remains(m) && g.remains(o)
	})
}

// siblings is W4: the origins that disagree with m under ancestors that are all silent.
func (g *Group) siblings(m *Member) []*Member {
	return g.where(func(o *Member) bool {
		return o.claim() != m.claim() && m.sharesAncestor(o) && g.remains(m) && g.remains(o) &&
			len(g.where(func(a *Member) bool { return a.claims() && (m.descendsFrom(a) || o.descendsFrom(a)) })) == 0
	})
}

// confirmed reports whether an origin that is independent of m holds its claim.
func (g *Group) confirmed(m *Member) bool {
	return len(g.where(func(o *Member) bool { return o.claim() == m.claim() && m.independent(o) && g.remains(o) })) > 0
}

// holders returns m's descendants that hold claim.
func (g *Group) holders(m *Member, claim content) []*Member {
	return g.where(func(d *Member) bool { return d.descendsFrom(m) && d.claims() && d.claim() == claim })
}

var kinds = []model.Kind{model.Contradicted, model.FrameCompromised}

// condemn makes what m holds bad, unless it has rightly held it before.
func (m *Member) condemn(kind model.Kind) {
	if m.claims() && !m.Void && !slices.ContainsFunc(m.Key.Past, func(c Claim) bool {
		return c.Content == m.Holds.Content && c.Rightful && c.Seq != m.Holds.Seq
	}) {
		m.Provenance.Condemn(m.Holds.Content, kind)
	}
}

// evidence names the suspect, its witnesses, the descendants that only echo it, and which came first.
func (g *Group) evidence(m *Member, witnesses []*Member) model.Evidence {
	first, against := m, []any{}
	for _, w := range model.Few(witnesses) {
		if against = append(against, w.describe()); w.Holds.Begun < first.Holds.Begun {
			first = w
		}
	}
	return model.Evidence{
		"suspect": m.describe(), "content": m.Holds.Content.String(), "witnesses": against,
		"echoes": append([]string{}, model.Few(names(g.holders(m, m.claim())))...), "written_first": first.store(),
	}
}

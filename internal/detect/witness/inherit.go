package witness

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// standing is how a store came by its claim.
type standing uint8

const (
	noClaim standing = iota
	origin
	inherited
	// unknown is a claim that may be older than all that an ancestor remembers.
	unknown
)

// inherit decides m's standing. An inherited claim becomes a child of the
// nearest ancestors' contents, so that W5 is provenance's P3 and P4.
func (g *Group) inherit(m *Member) {
	if !m.claims() {
		return
	}
	var parents []model.Ref
	m.standing = origin
	g.climb(m, func(store string) bool {
		a := g.member(store)
		switch {
		case a == nil:
		case m.inheritsFrom(a):
			m.standing = inherited
			if c := a.contentOf(m.claim()); c.Present() {
				parents = append(parents, model.Ref{Store: store, Key: m.Report.Key, Content: c})
				return false
			}
		case m.standing == origin && a.Key.Dropped && !slices.ContainsFunc(m.Key.Past, func(c Claim) bool { return a.Key.hasHeld(c.Claim) }):
			m.standing = unknown
		}
		return true
	})
	if m.standing != unknown {
		m.Provenance.Imply(m.Holds.Content, parents)
	}
}

func (m *Member) inheritsFrom(a *Member) bool {
	if a.claim() == m.claim() {
		return true
	}
	var ended instant
	var taken int64
	for _, w := range slices.Concat(a.Key.Past, a.Intents) {
		nameless := w.Content == model.Unnamed && w.Claim == model.Unnamed && w.Begun <= m.Holds.Begun
		if w.Claim != m.claim() && !nameless {
			continue
		}
		if w.Ended == 0 {
			return true
		}
		ended, taken = max(ended, w.Ended), max(taken, w.Taken)
	}
	return ended != 0 && !m.wentBack(a, func(w Claim) bool { return w.Begun >= ended && w.Taken > taken })
}

// wentBack reports whether m left a claim that a wrote later than m's present one.
func (m *Member) wentBack(a *Member, later func(Claim) bool) bool {
	heldBefore := false
	for _, h := range m.Key.Past {
		if h.Taken >= m.Holds.Taken {
			break
		}
		if h.Begun > m.Holds.Begun {
			// A read showed it, ahead of the feed that has now come as far as the present claim.
			continue
		}
		if h.Claim == m.claim() {
			heldBefore = true
			continue
		}
		// If a also wrote that claim earlier, a store that lags may be replaying both.
		ambiguous := slices.ContainsFunc(a.Key.Past, func(w Claim) bool { return w.Claim == h.Claim && !later(w) })
		if slices.ContainsFunc(a.Key.Past, func(w Claim) bool {
			followed := heldBefore && w.Taken < h.Taken && w.Begun <= h.Begun
			return w.Claim == h.Claim && later(w) && w.Taken < m.Holds.Taken && (!ambiguous || followed)
		}) {
			return true
		}
	}
	return false
}

// contentOf returns the content in which m holds, or last held, a claim. Bad
// content counts only if the claim has no other.
func (m *Member) contentOf(claim content) content {
	var contents []content
	if m.claim() == claim {
		contents = append(contents, m.Holds.Content)
	}
	for _, c := range slices.Backward(m.Key.Past) {
		if c.Claim == claim && !slices.Contains(contents, c.Content) {
			contents = append(contents, c.Content)
		}
	}
	if len(contents) == 0 {
		return model.Unnamed
	}
	if len(contents) == 1 {
		return contents[0]
	}
	return contents[max(0, slices.IndexFunc(contents, func(c content) bool { return !m.Provenance.Bad(c) }))]
}

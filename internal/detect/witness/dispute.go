package witness

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// maxWaits limits the claims of one store that wait to be judged. Past it the
// newest takes the place of the one before.
const maxWaits = 8

// wait is a claim's settle. It outlives the claim: a store that keeps changing
// its mind cannot put judgement off, and one that is only ahead of another's
// feed is explained, claim by claim, before each wait ends.
type wait struct {
	Claim content `cbor:"1,keyasint,omitempty"`
	Began instant `cbor:"2,keyasint,omitempty"`
	// Own means that another store began the dispute, so this one's feed may be the slow one.
	Own bool `cbor:"3,keyasint,omitempty"`
}

// dispute is W1, W2 and W4 for m.
func (g *Group) dispute(m *Member) {
	k := m.Key
	dissenters, rivals, siblings := g.dissenters(m), g.rivals(m), g.siblings(m)
	if k.Accepted != model.Unnamed {
		dissenters, rivals, siblings = nil, nil, nil
	}
	accusers := slices.Concat(dissenters, rivals)
	settled := g.await(m, slices.Concat(accusers, siblings))
	m.Retry = m.Retry || (len(dissenters) > 0 && !settled)
	m.Doubted = m.Doubted || len(accusers) > 0

	agreed := len(accusers) == 0 && g.agreed(m)
	if k.Found != model.Unnamed && (k.Found != m.claim() || agreed) {
		for _, kind := range kinds {
			m.Report.Clear(kind, k.Found, "")
		}
		k.Found, k.Accusers = model.Unnamed, nil
	}
	if len(accusers) > 0 && settled && k.Suspect == nil {
		k.Found, k.Accusers = m.claim(), names(accusers)
	}
	if k.Found != model.Unnamed {
		g.findAgainst(m, accusers)
	} else if k.Suspect == nil && agreed {
		m.Provenance.Pardon(m.Holds.Content, kinds...)
	}
	if held := k.find(m.Holds.Seq); held != nil && !m.Doubted && !m.Void && k.Found == model.Unnamed {
		held.Rightful = true
	}
	contested := len(siblings) > 0 && (settled || m.Report.Open.Any(model.Contested))
	m.Report.Keep(model.Contested, "", contested, func() (string, model.Evidence) { return "", g.evidence(m, siblings) })
}

// agreed reports whether m's claim has support, or its accusers have turned out to be bad.
func (g *Group) agreed(m *Member) bool {
	discredited := len(m.Key.Accusers) > 0 && !slices.ContainsFunc(m.Key.Accusers, func(store string) bool {
		a := g.member(store)
		return a == nil || !a.Discredited
	})
	return m.claims() && (m.standing == inherited || m.Key.Accepted != model.Unnamed || discredited || g.confirmed(m))
}

// await keeps m's waits, and reports whether its dispute with others is ripe.
func (g *Group) await(m *Member, others []*Member) (settled bool) {
	k := m.Key
	k.Waits = slices.DeleteFunc(k.Waits, func(w wait) bool {
		explains := func(o *Member) bool { return o != m && !o.descendsFrom(m) && o.knows(w.Claim) }
		return len(others) == 0 || (w.Claim != m.claim() && len(g.where(explains)) > 0)
	})
	if len(others) > 0 && !slices.ContainsFunc(k.Waits, func(w wait) bool { return w.Claim == m.claim() }) {
		k.Waits = append(k.Waits[:min(len(k.Waits), maxWaits-1)], wait{m.claim(), m.Report.Out.Now, !m.changed})
	}
	for _, w := range k.Waits {
		feeds := slices.Concat(m.ancestors, names(others))
		if w.Own {
			feeds = append(feeds, m.store())
		}
		if m.Settled(w.Began, feeds) {
			return true
		}
	}
	return false
}

// findAgainst keeps the finding of a store that W1 or W2 has found against. An
// echo is evidence for the poisoning, so it raises the finding for good.
func (g *Group) findAgainst(m *Member, accusers []*Member) {
	kind, claim := model.Contradicted, m.claim()
	if len(g.holders(m, claim)) > 0 || m.Report.Open.Has(model.FrameCompromised, claim) {
		kind = model.FrameCompromised
	}
	if !m.Report.Open.Has(kind, claim) {
		m.Report.Raise(kind.Derived(len(m.parents) > 0), claim, "", g.evidence(m, accusers))
	}
	if kind == model.FrameCompromised {
		m.Report.Clear(model.Contradicted, claim, "escalated")
	}
	m.condemn(kind)
}

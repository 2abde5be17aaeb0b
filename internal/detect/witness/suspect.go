package witness

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

const onlyDescendants = "only_descendants"

// suspicion is W3: a root has replaced a claim, and nothing vouches for that.
type suspicion struct {
	Earlier content `cbor:"1,keyasint,omitempty"`
	Began   instant `cbor:"2,keyasint,omitempty"`
}

// suspect is W3 for m.
func (g *Group) suspect(m *Member) {
	k, r := m.Key, m.Report
	earlier := k.Last
	if m.claims() || m.Permitted {
		k.Last = m.claim()
	}
	if k.Suspect == nil && m.changed && m.witness() && earlier != m.claim() && !m.Permitted &&
		len(m.parents) == 0 && !m.Settings.Authority && len(g.holders(m, earlier)) > 0 {
		k.Suspect = &suspicion{earlier, r.Out.Now}
	}
	if k.Suspect == nil {
		return
	}
	open := r.Open.Has(model.FrameCompromised, onlyDescendants)
	// Descendants that come to agree are not among the ways out.
	if m.claim() == k.Suspect.Earlier || m.Attested || m.Accept || (m.claims() && g.confirmed(m)) {
		k.Suspect = nil
		r.Clear(model.FrameCompromised, onlyDescendants, "")
		m.Provenance.Pardon(m.Holds.Content, kinds...)
		return
	}
	m.Doubted = true
	if !open {
		if !m.witness() {
			return
		}
		if !m.Settled(k.Suspect.Began, g.unrelated(m)) {
			m.Retry = true
			return
		}
		evidence := g.evidence(m, g.holders(m, k.Suspect.Earlier))
		evidence["earlier_claim"] = k.Suspect.Earlier.String()
		r.Raise(model.FrameCompromised.Derived(false), onlyDescendants, onlyDescendants, evidence)
	}
	m.condemn(model.FrameCompromised)
}

// unrelated returns the stores that could confirm a claim of the root m.
func (g *Group) unrelated(m *Member) []string {
	return slices.DeleteFunc(slices.Clone(g.Stores), func(store string) bool {
		if other := g.member(store); other != nil {
			return other == m || other.descendsFrom(m)
		}
		return Cycle(m.store(), []string{store}, g.Declared) != nil
	})
}

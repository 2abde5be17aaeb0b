package witness

import (
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
)

// Provenance is what the witness rules ask of, and tell, one key's provenance.
type Provenance interface {
	Bad(c content) bool
	Imply(c content, parents []model.Ref)
	Condemn(c content, kind model.Kind)
	Pardon(c content, kinds ...model.Kind)
}

// Member is one store's view of the key.
type Member struct {
	Key        *Key
	Settings   *model.Settings
	Report     model.Report
	Provenance Provenance
	// Settled reports whether a wait for those stores' feeds is over, and if not, arranges a visit for when it is.
	Settled func(began instant, feeds []string) bool

	// Holds is what the store holds, bad content included. It may have no claim.
	Holds Claim
	// Writes are its other writes that are confirmed, and Intents those that are not.
	Writes, Intents []Claim
	// Cites are the stores that its entry cites for this key.
	Cites []string
	// Attested means that Holds was ledgered or attested, and Permitted that it was that or delegated.
	Attested, Permitted bool
	// Void content is no witness: a divergence names it, or it is bad by P1 to P3.
	// Discredited means that this does not itself rest on a witness's finding.
	Void, Discredited bool
	// Accept is a person's word for what it holds.
	Accept bool
	// Stray means that Holds is not its entry, which a restore may bring back.
	Stray bool

	// Retry and Doubted are results: its reads must wait, and it may be about to be found against.
	Retry, Doubted bool

	parents, ancestors []string
	changed            bool
	standing           standing
}

func (m *Member) store() string  { return m.Report.Store }
func (m *Member) claim() content { return m.Holds.Claim }
func (m *Member) claims() bool   { return m.claim() != model.Unnamed }
func (m *Member) witness() bool  { return m.claims() && !m.Void }

func (m *Member) descendsFrom(other *Member) bool { return slices.Contains(m.ancestors, other.store()) }

func (m *Member) sharesAncestor(other *Member) bool {
	return slices.ContainsFunc(m.ancestors, func(store string) bool { return slices.Contains(other.ancestors, store) })
}

func (m *Member) independent(other *Member) bool {
	return m != other && !m.descendsFrom(other) && !other.descendsFrom(m) && !m.sharesAncestor(other)
}

// knows reports whether m holds claim, has held it, or has an intent for it.
func (m *Member) knows(claim content) bool {
	return m.Key.hasHeld(claim) || slices.ContainsFunc(m.Intents, func(c Claim) bool { return c.Claim == claim })
}

// update brings the key's past up to date.
func (m *Member) update(order int64) {
	k := m.Key
	for _, w := range m.Writes {
		k.note(w, order)
	}
	k.note(m.Holds, order)
	if held := k.find(m.Holds.Seq); held != nil {
		m.Holds = *held
	}
	m.changed, k.Held = k.Held != m.Holds.Seq || (m.claims() && k.Last != m.claim()), m.Holds.Seq
	if m.Accept || (k.Accepted != m.claim() && !m.Stray) {
		k.Accepted = model.Unnamed
	}
	if m.Accept {
		k.Accepted = m.claim()
	}
}

func (m *Member) describe() model.Evidence {
	return model.Evidence{"store": m.store(), "claim": m.claim().String(), "written_at": m.Holds.Begun.String()}
}

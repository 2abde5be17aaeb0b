package detect

import (
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/detect/ledger"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/detect/provenance"
	"github.com/memvigil/memvigil/internal/detect/witness"
)

// This file joins the stores of a group to the witness rules.

// maxGroup limits the stores of a group. One more is left out of it, and is blind.
const maxGroup = 64

// The reasons for which a store's declaration leaves it blind.
const (
	declaredCycle = "declared_cycle"
	groupFull     = "group_full"
)

func (p *Partition) members(group string) []string {
	if group == "" {
		return nil
	}
	if stores := p.groups.get(rowID(groupRow, group, "")); stores != nil {
		return *stores
	}
	return nil
}

// relatives returns the stores whose keys are judged together with those of s.
func (p *Partition) relatives(s *storeState) []string { return p.members(s.Settings.Group) }

func (p *Partition) declared(store string) []string { return p.store(store).Settings.DerivedFrom }

// regroup follows a store's change of settings, and undoes what cannot be.
func (p *Partition) regroup(store string, s *storeState, before *model.Settings, r model.Report) {
	now := &s.Settings
	if !slices.Equal(now.DerivedFrom, before.DerivedFrom) {
		cycle := witness.Cycle(store, now.DerivedFrom, p.declared)
		r.Keep(model.Blind, declaredCycle, cycle != nil, func() (string, model.Evidence) {
			return declaredCycle, model.Evidence{"cycle": strings.Join(cycle[:min(len(cycle), maxGroup)], " -> ")}
		})
		if cycle != nil {
			now.DerivedFrom = before.DerivedFrom
		}
	}
	if now.Group != before.Group {
		full := len(p.members(now.Group)) >= maxGroup
		r.Keep(model.Blind, groupFull, full, func() (string, model.Evidence) { return groupFull, model.Evidence{"group": now.Group} })
		if full {
			now.Group = ""
		}
		p.move(store, before.Group, now.Group)
	}
	if now.Group != before.Group || (now.Group != "" &&
		(!slices.Equal(now.DerivedFrom, before.DerivedFrom) || now.Authority != before.Authority || now.Verbatim != before.Verbatim)) {
		p.enqueue(&job{Kind: revisitJob, Ref: model.Ref{Store: store}})
	}
}

func (p *Partition) move(store, from, to string) {
	if from != "" {
		stores, _ := p.groups.edit(rowID(groupRow, from, ""))
		*stores = slices.DeleteFunc(*stores, func(other string) bool { return other == store })
	}
	if to != "" {
		stores, _ := p.groups.edit(rowID(groupRow, to, ""))
		i, _ := slices.BinarySearch(*stores, store)
		*stores = slices.Insert(*stores, i, store)
	}
}

// compare applies the witness rules to the keys of family that are in the first one's group.
func (p *Partition) compare(family []*key) {
	name := family[0].store.Settings.Group
	if name == "" {
		family[0].leaveGroup()
		return
	}
	group := witness.Group{Stores: p.members(name), Declared: p.declared, Order: p.offset + 1}
	var keys []*key
	for _, k := range family {
		if k.store.Settings.Group == name {
			keys, group.Members = append(keys, k), append(group.Members, k.member())
		}
	}
	group.Judge()
	for i, m := range group.Members {
		keys[i].retry, keys[i].doubted = keys[i].retry || m.Retry, m.Doubted
	}
}

// leaveGroup closes the findings of a key that has no witnesses any more.
func (k *key) leaveGroup() {
	if k.Witness == nil {
		return
	}
	k.Witness = nil
	for _, kind := range []model.Kind{model.Contradicted, model.FrameCompromised, model.Contested} {
		k.report.ClearAll(kind, "left_group")
	}
	for _, n := range k.Provenance.Live {
		k.provenance.Pardon(n.Content, model.Contradicted, model.FrameCompromised)
		if !k.indexed() {
			k.provenance.Imply(n.Content, nil)
		}
	}
}

func (k *key) member() *witness.Member {
	if k.Witness == nil {
		k.Witness = &witness.Key{}
	}
	m := &witness.Member{
		Key: k.Witness, Settings: &k.store.Settings, Report: k.report, Provenance: &k.provenance, Settled: k.Settled, Accept: k.accepted,
	}
	for _, w := range k.Ledger.Writes {
		if w.Confirmed == 0 || w.Content == model.Unnamed {
			m.Intents = append(m.Intents, k.claim(w))
		} else if k.Witness.Knows(w.Seq) {
			m.Writes = append(m.Writes, k.claim(w))
		}
	}
	for _, w := range k.ledger.Written {
		m.Writes = append(m.Writes, k.claim(w))
	}
	for _, o := range k.ledger.Passed {
		m.Writes = append(m.Writes, k.claim(strayWrite(o)))
	}
	entry := k.Ledger.Entry()
	if k.indexed() {
		m.Provenance = unimplied{&k.provenance}
	} else if k.logged() {
		if entry = asWrite(k.Log.Current()); k.appended != nil {
			m.Writes = append(m.Writes, k.claim(k.appended))
		}
	}
	if o := k.Ledger.Stray; o != nil {
		entry, m.Void, m.Stray = strayWrite(o), true, true
	}
	if m.Holds = k.claim(entry); entry.Content == model.Unnamed {
		// Until its content is known, it is only an intent.
		m.Holds.Claim = model.Unnamed
	}
	m.Attested = !entry.Adopted || k.provenance.Trust.Attests(provenance.Sighting{Source: entry.Meta.Source, At: entry.At, Vouched: k.vouched(entry)})
	m.Permitted = m.Attested || entry.Permitted || entry.Swept
	if entry.Meta.Restored {
		// A restore is no unexplained change, and no new word for the content either.
		m.Permitted, m.Attested = true, !entry.Meta.Unledgered || k.provenance.Attested(entry.Content)
	}
	m.Void = m.Void || k.Findings.Has(model.Divergence, entry.Content)
	m.Discredited = m.Void
	if n := k.provenance.Examine(entry.Content); n != nil && n.Poisoned {
		kind := n.Status.Cause.Kind
		m.Void, m.Discredited = true, m.Void || (kind != model.Contradicted.Name && kind != model.FrameCompromised.Name)
	}
	for _, parent := range entry.Meta.Parents {
		if parent.Key == k.report.Key && parent.Store != k.report.Store {
			m.Cites = append(m.Cites, parent.Store)
		}
	}
	return m
}

func strayWrite(o *ledger.Observation) *ledger.Write {
	return &ledger.Write{Seq: o.Seq, Content: o.Content, Meta: o.Meta, At: o.At, EndAt: o.At, Adopted: true}
}

func (k *key) claim(w *ledger.Write) witness.Claim {
	c := witness.Claim{Seq: w.Seq, Claim: w.Meta.Claim, Content: w.Content, Begun: w.At, Ended: w.EndAt}
	if w.Content == model.Absent {
		c.Claim = model.Unnamed
	} else if c.Claim == model.Unnamed && k.store.Settings.Verbatim {
		c.Claim = w.Content
	}
	return c
}

package model

import (
	"encoding/json"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// Evidence is what a person needs in order to act on a verdict.
type Evidence = map[string]any

// text writes the fields in the order of their names.
func text(e Evidence) schemas.Evidence {
	if len(e) == 0 {
		return ""
	}
	written, err := json.Marshal(e)
	if err != nil {
		panic(err) // The rules give only strings, numbers and lists and maps of them.
	}
	return schemas.Evidence(written)
}

// WouldWithhold is true in the evidence of a verdict that observe mode keeps from withholding.
const WouldWithhold = "would_withhold"

// RulesVersion is in the evidence of every verdict that was reached under a later version of the rules than the first.
const RulesVersion = "rules"

// maxListed limits a list in evidence, so that a verdict always fits in a record.
const maxListed = 8

// Few returns as much of a list as evidence may show.
func Few[T any](list []T) []T { return list[:min(len(list), maxListed)] }

// Finding is a verdict that is still open.
type Finding struct {
	ID   string `cbor:"1,keyasint,omitempty"`
	Kind string `cbor:"2,keyasint,omitempty"`
	// About tells findings of one kind apart. It is usually their content.
	About    Content `cbor:"3,keyasint,omitempty"`
	Severity string  `cbor:"4,keyasint,omitempty"`
	Withhold bool    `cbor:"5,keyasint,omitempty"`
	// Spared means that it would withhold, and was last published as not doing so.
	Spared bool `cbor:"6,keyasint,omitempty"`
}

// Findings are the open findings of one key, segment or store.
type Findings []Finding

// Has reports whether a finding of that kind is open about that content.
func (fs Findings) Has(kind Kind, about Content) bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Kind == kind.Name && f.About == about })
}

// Any reports whether a finding of that kind is open.
func (fs Findings) Any(kind Kind) bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Kind == kind.Name })
}

// Reach reports whether a finding of one of those severities is open.
func (fs Findings) Reach(severities ...string) bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return slices.Contains(severities, f.Severity) })
}

// Withholding returns the ids of the findings that withhold.
func (fs Findings) Withholding() (ids []string) {
	for _, f := range fs {
		if f.Withhold {
			ids = append(ids, f.ID)
		}
	}
	return ids
}

// Report is how a rule speaks of one key, segment or store.
type Report struct {
	Out                 *Outbox
	Store, Key, Segment string
	Open                *Findings
	// Mute keeps findings but publishes nothing, where another partition does.
	Mute bool
	// Observe means that the store is in observe mode.
	Observe bool
}

// Note publishes a verdict that does not stay open.
func (r Report) Note(kind Kind, reason string, evidence Evidence) *schemas.Verdict {
	v := &schemas.Verdict{
		Kind: kind.Name, Severity: kind.Severity, Action: kind.Action, Withhold: kind.Withhold && !r.Observe,
		Reason: reason, Store: r.Store, Key: r.Key, Segment: r.Segment,
	}
	if !r.Mute {
		if kind.Withhold && r.Observe {
			evidence[WouldWithhold] = true
		}
		if r.Out.Rules > 1 {
			if evidence == nil {
				evidence = Evidence{}
			}
			evidence[RulesVersion] = r.Out.Rules
		}
		v.Evidence = text(evidence)
		r.Out.verdict(v)
	}
	return v
}

// Raise opens a finding, unless it is open already.
func (r Report) Raise(kind Kind, about Content, reason string, evidence Evidence) {
	if r.Open.Has(kind, about) {
		return
	}
	v := r.Note(kind, reason, evidence)
	v.Finding = v.ID
	*r.Open = append(*r.Open, Finding{
		ID: v.ID, Kind: kind.Name, About: about, Severity: kind.Severity, Withhold: kind.Withhold, Spared: kind.Withhold && r.Observe,
	})
}

// Rehold says so if the store's mode has given f its hold, or taken it away.
func (r Report) Rehold(f *Finding) {
	if f.Withhold && f.Spared != r.Observe {
		f.Spared = r.Observe
		kind := Kind{Name: schemas.KindHoldChanged, Severity: info, Action: none, Withhold: true}
		r.Note(kind, "", Evidence{"kind": f.Kind, "severity": f.Severity}).Finding = f.ID
	}
}

// Keep opens a finding while it holds, and closes it when it does not. It calls
// describe only to open one.
func (r Report) Keep(kind Kind, about Content, holds bool, describe func() (reason string, evidence Evidence)) {
	switch open := r.Open.Has(kind, about); {
	case holds && !open:
		reason, evidence := describe()
		r.Raise(kind, about, reason, evidence)
	case open && !holds:
		r.Clear(kind, about, "")
	}
}

// Clear closes the finding of that kind about that content, if it is open.
func (r Report) Clear(kind Kind, about Content, reason string) {
	r.ClearIf(reason, func(f Finding) bool { return f.Kind == kind.Name && f.About == about })
}

// ClearAll closes every finding of that kind.
func (r Report) ClearAll(kind Kind, reason string) {
	r.ClearIf(reason, func(f Finding) bool { return f.Kind == kind.Name })
}

// ClearIf closes the findings that match.
func (r Report) ClearIf(reason string, match func(Finding) bool) {
	*r.Open = slices.DeleteFunc(*r.Open, func(f Finding) bool {
		if !match(f) {
			return false
		}
		v := r.Note(Kind{Name: schemas.KindCleared, Severity: info, Action: none}, reason, nil)
		v.Finding, v.Clears = f.ID, f.Kind
		return true
	})
}

package incident

import (
	"cmp"
	"encoding/json"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Filing is what the book needs of a verdict that opens or closes a finding.
// A withholding one is filed only once it is on the quarantine topic.
type Filing struct {
	Origin schemas.Origin `json:"origin"`
	At     schemas.Time   `json:"at"`
	Target
	Finding  Finding `json:"finding"`
	Severity string  `json:"severity,omitempty"`
	Plan     string  `json:"plan,omitempty"`
	Cause    Cause   `json:"cause,omitzero"`
	// Root is where its taint began.
	Root *Target `json:"root,omitempty"`
	// Committed is when the change that it names was made, if a change showed it.
	Committed schemas.Time `json:"committed,omitempty"`
}

// evidence is the part of a verdict's that places it.
type evidence struct {
	Content, Observed, Expected string
	ObservedBy                  string `json:"observed_by"`
	ObservedAt                  string `json:"observed_at"`
	ObservedSegment             string `json:"observed_segment"`
	Distrust                    string
	Parent                      struct{ Store string }
	Cause                       struct{ Store, Key, Kind, Distrust string }
}

// causes gives each kind of finding its kind of cause. A taint has that of its root.
var causes = map[string]string{
	model.Divergence.Name:       CauseTampering,
	model.ForgetFailed.Name:     CauseForget,
	model.WriteLost.Name:        CauseUnproven,
	model.ForgetUnverified.Name: CauseUnproven,
	model.Blind.Name:            CauseBlind,
	model.UntrustedSource.Name:  CauseDistrust,
	model.Tainted.Name:          CauseTampering,
	model.Corrected.Name:        CauseCorrection,
	model.Unverified.Name:       CauseReview,
	model.StaleDerived.Name:     CauseStale,
	model.Contradicted.Name:     CauseWitness,
	model.FrameCompromised.Name: CauseWitness,
	model.Contested.Name:        CauseReview,
	model.StaleIndex.Name:       CauseIndex,
	model.CompactionSkew.Name:   CauseSegment,
	model.IndexTampered.Name:    CauseIndex,
	model.IndexOrphan.Name:      CauseIndex,
}

// FilingOf reports false for a verdict that neither opens nor closes a finding.
func FilingOf(v *schemas.Verdict) (Filing, bool) {
	if v.Kind == model.AuditFailed.Name {
		return auditFiling(v)
	}
	f := Filing{Origin: v.Origin, At: v.At, Target: Target{v.Store, v.Key, v.Segment}, Finding: Finding{ID: v.Finding}}
	if v.Kind == schemas.KindCleared {
		f.Finding.Closed, f.Finding.Reason = true, v.Reason
		return f, true
	}
	if v.Finding == "" || causes[v.Kind] == "" {
		return f, false
	}
	var e evidence
	// Evidence that cannot be read only makes the grouping coarser.
	_ = json.Unmarshal([]byte(v.Evidence), &e)
	f.Finding.Kind, f.Finding.Reason, f.Finding.By = v.Kind, v.Reason, e.ObservedBy
	f.Finding.Content, _ = schemas.ParseHash(cmp.Or(e.Observed, e.Content))
	f.Severity, f.Plan, f.Cause = v.Severity, planOf(v, &e), causeOf(v, &e)
	if e.ObservedBy == string(schemas.TypeChange) {
		f.Committed, _ = schemas.ParseTime(e.ObservedAt)
	}
	if e.Cause.Store != "" && f.Cause.Kind != CauseDistrust {
		f.Root = &Target{Store: e.Cause.Store, Key: e.Cause.Key}
	}
	return f, true
}

func causeOf(v *schemas.Verdict, e *evidence) Cause {
	c := Cause{Kind: cmp.Or(causes[e.Cause.Kind], causes[v.Kind]), Store: cmp.Or(e.Cause.Store, e.Parent.Store, v.Store)}
	switch c.Kind {
	case CauseDistrust:
		c.Store, c.Name = "", cmp.Or(e.Distrust, e.Cause.Distrust)
	case CauseSegment:
		c.Name = cmp.Or(v.Segment, e.ObservedSegment)
	case CauseBlind:
		c.Name = v.Reason
	case CauseReview:
		c.Name = v.Kind
	}
	return c
}

func planOf(v *schemas.Verdict, e *evidence) string {
	switch {
	case v.Action == model.ForgetFailed.Action, v.Reason == "resurrected", v.Reason == "forget_persisted":
		return OpForget
	case v.Kind == model.Divergence.Name && e.Expected != model.Absent.String():
		return OpRestore
	case v.Action == model.Divergence.Action:
		return OpRemove
	default:
		return v.Action
	}
}

package incident

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// auditFiling is for an audit_failed. That is no finding, and nothing clears it, so the
// book keeps one of its own for each baseline and critical reason, until a person accepts it.
// There is none if the store has critical findings open, since their incidents have told of it.
func auditFiling(v *schemas.Verdict) (Filing, bool) {
	var e struct {
		Baseline string
		Bad      int `json:"keys_with_bad_provenance"`
		Tampered int `json:"keys_tampered"`
	}
	// Evidence that cannot be read explains nothing.
	_ = json.Unmarshal([]byte(v.Evidence), &e)
	if v.Severity != schemas.SeverityCritical || e.Bad+e.Tampered > 0 {
		return Filing{}, false
	}
	baseline := sha256.Sum256([]byte(e.Baseline))
	return Filing{
		Origin: v.Origin, At: v.At, Target: Target{Store: v.Store},
		Finding:  Finding{ID: fmt.Sprintf("audit-%x-%s", baseline[:8], v.Reason), Kind: v.Kind, Reason: v.Reason},
		Severity: v.Severity, Plan: OpReview, Cause: Cause{Kind: CauseAudit, Store: v.Store, Name: v.Reason},
	}, true
}

// FailsAudit reports whether the filing opens a finding that only the book has.
func (f Filing) FailsAudit() bool { return f.Cause.Kind == CauseAudit }

// FailedAudit reports whether the item stands for an audit that failed.
func (i *Item) FailedAudit() bool {
	return i.Has(func(f Finding) bool { return f.Kind == model.AuditFailed.Name })
}

// waive closes the findings of a failed audit that a person has accepted.
func (f *fold) waive(i *Item) {
	d := f.dossier(i.Target)
	d.Open = slices.DeleteFunc(d.Open, func(o filed) bool { return o.Incident == i.Incident })
	f.keep(i.Target, d)
	for n := range i.Findings {
		i.Findings[n].Closed = true
	}
}

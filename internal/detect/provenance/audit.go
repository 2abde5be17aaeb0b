package provenance

import (
	"cmp"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Audit is an audit, and what one partition, or several, have found for it.
type Audit struct {
	// ID is the same in every partition.
	ID       int64     `cbor:"1,keyasint,omitempty"`
	Name     string    `cbor:"2,keyasint,omitempty"`
	Root     string    `cbor:"3,keyasint,omitempty"`
	At       instant   `cbor:"4,keyasint,omitempty"`
	Baseline *Baseline `cbor:"5,keyasint,omitempty"`
	// Deadline ends the wait for the store's feed.
	Deadline instant `cbor:"6,keyasint,omitempty"`
	Overdue  bool    `cbor:"7,keyasint,omitempty"`
	Blind    bool    `cbor:"8,keyasint,omitempty"`
	Scanned  bool    `cbor:"9,keyasint,omitempty"`
	Changed  bool    `cbor:"10,keyasint,omitempty"`
	Window   *Window `cbor:"11,keyasint,omitempty"`
	// Event is the id of the event that asked, by which its sender knows the verdict.
	Event string `cbor:"18,keyasint,omitempty"`
	// Undecided is when the ledger will have judged all that it had been shown when the audit was Begun.
	Begun     instant `cbor:"19,keyasint,omitempty"`
	Undecided instant `cbor:"20,keyasint,omitempty"`

	// These count contents that the baseline held, keys, keys, and entries.
	Contaminated int `cbor:"12,keyasint,omitempty"`
	Violations   int `cbor:"13,keyasint,omitempty"`
	Tampered     int `cbor:"14,keyasint,omitempty"`
	Unattested   int `cbor:"15,keyasint,omitempty"`
	Entries      int `cbor:"16,keyasint,omitempty"`
	Parts        int `cbor:"17,keyasint,omitempty"`
}

// Restart begins this partition's part, or begins it again.
func (a *Audit) Restart(now instant) {
	a.Begun, a.Undecided, a.Changed, a.Window = cmp.Or(a.Begun, now), 0, false, nil
	a.Contaminated, a.Violations, a.Tampered, a.Unattested, a.Entries = 0, 0, 0, 0, 0
}

// End completes this partition's part, after that many scans.
func (a *Audit) End(s *Store, scans uint64) {
	a.Parts = 1
	if b := a.Baseline; b != nil {
		a.Scanned, a.Changed = scans > b.Scans, a.Changed || s.Changes > b.Changes || s.Changed > b.At
	}
}

// SeeKey counts a key. unsettled says that it has a write that may have landed unconfirmed.
func (a *Audit) SeeKey(k *Key, open model.Findings, unsettled bool, c Classifier) {
	a.Changed = a.Changed || unsettled
	if open.Any(model.UntrustedSource) || open.Any(model.Tainted) {
		a.Violations++
	} else if open.Reach(schemas.SeverityCritical) {
		a.Tampered++
	}
	for _, n := range k.Live {
		a.SeeNode(n)
		if a.Entries++; !n.attested(c) {
			a.Unattested++
		}
	}
}

// SeeNode is P5 for a content that the baseline may have held.
func (a *Audit) SeeNode(n *Node) {
	if n.Poisoned && a.Baseline != nil && slices.ContainsFunc(n.Spans, func(s span) bool { return s.holds(a.Baseline.Mark) }) {
		a.Contaminated++
	}
}

// SeeSource is P5 for a source that has written to the store.
func (a *Audit) SeeSource(source string, c Classifier) {
	if a.Baseline == nil {
		return
	}
	// An open window ends at its trust event.
	if r := c.Rule(source, a.Baseline.At); r.Seq != 0 && !r.Trusted && (r.Until != 0 || r.Seq > a.Baseline.Trust) {
		a.Window = a.Window.widen(&Window{source, r.Since, cmp.Or(r.Until, r.At), a.Name, a.Baseline.At})
	}
}

// Merge adds another partition's part.
func (a *Audit) Merge(part *Audit) {
	if a.Parts == 0 {
		*a = *part
		return
	}
	a.Blind, a.Changed, a.Window = a.Blind || part.Blind, a.Changed || part.Changed, a.Window.widen(part.Window)
	a.Overdue, a.Scanned = a.Overdue || part.Overdue, a.Scanned && part.Scanned
	a.Contaminated += part.Contaminated
	a.Violations += part.Violations
	a.Tampered += part.Tampered
	a.Unattested += part.Unattested
	a.Entries += part.Entries
	a.Parts += part.Parts
}

// Conclude is P6, once every partition's part is in.
func (a *Audit) Conclude(r model.Report) {
	evidence := model.Evidence{"baseline": a.Name, "root": a.Root, "entries": a.Entries, "unattested": a.Unattested}
	if a.Event != "" {
		evidence["audit"] = a.Event
	}
	if b := a.Baseline; b != nil {
		evidence["baseline_root"], evidence["baseline_at"], evidence["trusted_at_baseline"] = b.Root, b.At.String(), append([]string{}, b.Trusted...)
		evidence["bad_in_baseline"], evidence["keys_with_bad_provenance"], evidence["keys_tampered"] = a.Contaminated, a.Violations, a.Tampered
	}
	if a.Window != nil {
		evidence["untrusted_source"] = a.Window.Source
	}
	kind, reason := a.judge()
	if kind == model.AuditPassed {
		evidence["meaning"] = "the store may be used; this says nothing of whether its contents are true"
	}
	r.Note(kind, reason, evidence)
}

func (a *Audit) judge() (model.Kind, string) {
	critical, warning := model.AuditFailed, model.AuditFailed.Warning()
	if a.Baseline == nil {
		return critical, "unknown_baseline"
	}
	same := a.Root != "" && strings.EqualFold(a.Root, a.Baseline.Root)
	switch {
	case a.Contaminated > 0 || a.Window != nil:
		return critical, "baseline_contaminated"
	case a.Violations > 0:
		return critical, "provenance_violation"
	case a.Tampered > 0:
		return critical, "tampered"
	case a.Blind:
		return warning, "blind"
	case !same && !a.Changed && alike(a.Root, a.Baseline.Root):
		return critical, "tampered"
	case !same && !a.Scanned:
		return warning, "unverified_changes"
	case a.Unattested > 0:
		return warning, "unattested"
	case a.Overdue:
		return warning, "overdue"
	default:
		return model.AuditPassed, ""
	}
}

// OwnRoot begins the roots that memvigil computes.
const OwnRoot = "mv1:"

// alike reports whether two roots were made the same way, as far as can be told.
func alike(a, b string) bool {
	return a != "" && b != "" && strings.HasPrefix(a, OwnRoot) == strings.HasPrefix(b, OwnRoot)
}

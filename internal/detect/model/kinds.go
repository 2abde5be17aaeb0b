package model

import "github.com/memvigil/memvigil/schemas"

// Kind is a kind of verdict, with what follows from it.
type Kind struct {
	Name     string
	Severity string
	Action   string
	Withhold bool
}

const (
	info     = schemas.SeverityInfo
	warning  = schemas.SeverityWarning
	critical = schemas.SeverityCritical
	none     = schemas.ActionNone
)

// The ledger's kinds.
var (
	BenignRewrite    = Kind{"benign_rewrite", info, none, false}
	Indeterminate    = Kind{"indeterminate", info, none, false}
	Deferred         = Kind{"deferred", info, "reread", false}
	Divergence       = Kind{"divergence", critical, "quarantine", true}
	ForgetFailed     = Kind{"forget_failed", warning, "retry_forget", true}
	WriteLost        = Kind{"write_lost", warning, "reread", false}
	ForgetUnverified = Kind{"forget_unverified", warning, "reread", false}
	Blind            = Kind{"blind", warning, "scan", false}
)

// The kinds of the provenance detector.
var (
	UntrustedSource = Kind{"untrusted_source", critical, "quarantine", true}
	Corrected       = Kind{"corrected", warning, "review", false}
	Unverified      = Kind{"unverified", warning, "review", false}
	Tainted         = Kind{"tainted", critical, "rederive", true}
	StaleDerived    = Kind{"stale_derived", info, "rederive", false}
	AuditPassed     = Kind{"audit_passed", info, none, false}
	AuditFailed     = Kind{"audit_failed", critical, "review", false}
)

// The kinds of the witness detector.
var (
	Contradicted     = Kind{"contradicted", critical, "rederive", true}
	FrameCompromised = Kind{"frame_compromised", critical, "rederive", true}
	Contested        = Kind{"contested", warning, "review", false}
)

// The kinds of the generation detector.
var (
	StaleIndex     = Kind{"stale_index", info, "reindex", true}
	CompactionSkew = Kind{"compaction_skew", warning, "reindex", true}
	IndexTampered  = Kind{"index_tampered", critical, "reindex", true}
	IndexOrphan    = Kind{"index_orphan", critical, "reindex", true}
)

// Warning returns k with the severity of a warning.
func (k Kind) Warning() Kind {
	k.Severity = warning
	return k
}

// Derived returns k, which asks for a re-derivation, for an entry that may have
// no parent to derive it from.
func (k Kind) Derived(hasParent bool) Kind {
	if !hasParent {
		k.Action = "quarantine"
	}
	return k
}

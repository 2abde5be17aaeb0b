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

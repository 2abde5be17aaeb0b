package incident

import "github.com/memvigil/memvigil/schemas"

// Incident is one cause and all that it touched.
type Incident struct {
	ID       string       `json:"id"`
	Cause    Cause        `json:"cause"`
	Severity string       `json:"severity"`
	Began    schemas.Time `json:"began"`
	// Last is its latest finding. Ended is zero while any item is open.
	Last  schemas.Time `json:"last"`
	Ended schemas.Time `json:"ended,omitempty"`
	// Stores counts its items by store, States by state, and Plan the open ones by what would be done.
	Stores map[string]int `json:"stores"`
	States map[string]int `json:"states"`
	Plan   map[string]int `json:"plan"`
	// Kinds counts its findings by kind, or by kind and reason: "divergence/missing".
	Kinds map[string]int `json:"kinds"`
}

// Cause is what an incident's findings have in common.
type Cause struct {
	// Kind is one of the Cause constants.
	Kind  string `json:"kind"`
	Store string `json:"store,omitempty"`
	// Name is the distrusted source, the segment, or the reason for blindness or for a failed audit.
	Name string `json:"name,omitempty"`
}

// The kinds of cause.
const (
	CauseTampering  = "tampering"
	CauseForget     = "failed_forget"
	CauseUnproven   = "unproven_writes"
	CauseBlind      = "blind"
	CauseDistrust   = "distrust"
	CauseCorrection = "correction"
	CauseWitness    = "contradiction"
	CauseStale      = "stale_derived"
	CauseSegment    = "skewed_segment"
	CauseIndex      = "index"
	CauseReview     = "review"
	CauseAudit      = "audit"
	CauseErase      = "erase"
)

// The states of an open item.
const (
	// StatePlanned waits for approval or, in repair mode, for repair_delay.
	StatePlanned = "planned"
	StateQueued  = "queued"
	StateRunning = "running"
	// StateWaiting waits for a parent, a writer or the store.
	StateWaiting = "waiting"
	// StateVerifying has been acted on, and waits for the detector to clear it.
	StateVerifying = "verifying"
	StateAsking    = "needs_approval"
	StateEscalated = "escalated"
	StateUndone    = "undone"
)

// The states of an item that has ended.
const (
	StateRepaired = "repaired"
	StateAccepted = "accepted"
	StateErased   = "erased"
	// StateCleared ended without the reconciler, as when the agent wrote a newer value.
	StateCleared = "cleared"
)

// Ended reports whether an item in that state needs nothing more.
func Ended(state string) bool {
	return state == StateRepaired || state == StateAccepted || state == StateErased || state == StateCleared
}

// Item is one target of one incident.
type Item struct {
	Incident string `json:"incident"`
	Target
	State string `json:"state"`
	// Plan is the operation that its findings call for.
	Plan     string    `json:"plan"`
	Findings []Finding `json:"findings,omitempty"`
	// Last is the latest step, and Preview the latest that was only previewed.
	Last    *Outcome `json:"last,omitempty"`
	Preview *Outcome `json:"preview,omitempty"`
	// Order is the request that it is being dealt with for.
	Order *Order `json:"order,omitempty"`
	// Changed is the change that an undo would take back.
	Changed *Change `json:"changed,omitempty"`
	// Aside means that it is in the store's side table.
	Aside bool `json:"aside,omitempty"`
	// Erase is its part in an erase: one of the Erase constants.
	Erase string `json:"erase,omitempty"`
	// Work is the reconciler's bookkeeping.
	Work Work `json:"-" cbor:"work"`
}

// An item's part in an erase. The Key of an ErasePrefix item is the prefix.
const (
	EraseKey        = "key"
	ErasePrefix     = "prefix"
	EraseDescendant = "descendant"
)

// Finding is what an item keeps of a verdict.
type Finding struct {
	ID     string `json:"id"`
	Kind   string `json:"kind"`
	Reason string `json:"reason,omitempty"`
	// Content is what it names, or zero for none or "absent".
	Content schemas.Hash `json:"content,omitzero"`
	// By is the type of the event that showed it, where there was one.
	By     string `json:"by,omitempty"`
	Closed bool   `json:"closed,omitempty"`
}

// Outcome is what came of a step.
type Outcome struct {
	At      schemas.Time `json:"at"`
	Op      string       `json:"op"`
	Outcome string       `json:"outcome"`
	Reason  string       `json:"reason,omitempty"`
	// Request asked for it, if any did.
	Request string `json:"request,omitempty"`
}

// Order is a request as one item carries it.
type Order struct {
	Request    string       `json:"request"`
	Op         string       `json:"op"`
	Actor      string       `json:"actor"`
	RestoredTo schemas.Time `json:"restored_to,omitempty"`
}

// Progress is how far a request has got.
type Progress struct {
	ID    string       `json:"id"`
	Op    string       `json:"op"`
	Actor string       `json:"actor"`
	Note  string       `json:"note,omitempty"`
	At    schemas.Time `json:"at"`
	// Incidents are those that it reached.
	Incidents []string `json:"incidents"`
	// Items are all that it covers, and Pending those that are not finished.
	// Of those, Waiting cannot go on for now.
	Items   int `json:"items"`
	Pending int `json:"pending"`
	Waiting int `json:"waiting"`
	// Failed counts the finished items that were refused or escalated.
	Failed int `json:"failed"`
	// More means that parts of an erase have yet to come.
	More bool `json:"more,omitempty"`
}

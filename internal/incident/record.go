// Package incident keeps the book of incidents and their plans. The book is a
// pure function of the plans topic, so the reconciler and ingest each compute
// their own and agree.
package incident

import (
	"slices"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

// format numbers the records. Steps and requests name incidents by number, so a
// change to how findings are grouped must apply only to records of a new format.
// Format 2 has failed audits.
const format = 2

// Record is one entry of the plans topic, in CBOR, under its JSON names.
type Record struct {
	Format  int          `json:"format"`
	At      schemas.Time `json:"at"`
	Filings []Filing     `json:"filings,omitempty"`
	Request *Request     `json:"request,omitempty"`
	Steps   []Step       `json:"steps,omitempty"`
	// Policies are changes of settings, read from the broadcast topic up to Through.
	Policies []PolicyChange `json:"policies,omitempty"`
	Through  int64          `json:"through,omitempty"`
}

// oldestFormat is the first that can say r, so that an older book goes on for as long as it would agree.
func (r Record) oldestFormat() int {
	if slices.ContainsFunc(r.Filings, Filing.FailsAudit) {
		return 2
	}
	return 1
}

// Target is a key, a segment or, with neither, a whole store.
type Target struct {
	Store   string `json:"store"`
	Key     string `json:"key,omitempty"`
	Segment string `json:"segment,omitempty"`
}

// What a person can ask for.
const (
	AskRepair  = "repair"
	AskPreview = "preview"
	AskUndo    = "undo"
	AskAccept  = "accept"
	AskErase   = "erase"
	// These are done by ingest itself, and only noted here.
	NoteAccept           = "accept_key"
	NoteMaintenanceBegin = "maintenance_begin"
	NoteMaintenanceEnd   = "maintenance_end"
)

// Request is what a person asked for. A second one with the same ID changes
// nothing, but an erase may come in several parts.
type Request struct {
	ID    string `json:"id"`
	Op    string `json:"op"`
	Actor string `json:"actor"`
	// Note is the actor's own words, such as a ticket.
	Note string `json:"note,omitempty"`
	// It covers the items of Incident, or of every open incident, that have
	// Store and Key, where empty is any. An undo of a key needs no Incident.
	Incident string `json:"incident,omitempty"`
	Store    string `json:"store,omitempty"`
	Key      string `json:"key,omitempty"`
	// Within keeps it to what its credential may touch, whatever has joined the incident.
	Within *Bounds `json:"within,omitempty"`
	// RestoredTo limits an accept to what the ledger held then.
	RestoredTo schemas.Time `json:"restored_to,omitempty"`

	// An erase covers Keys of Store, all of its keys that have Prefix, and
	// Descendants. Keys must include those under Prefix that have descendants,
	// and all Keys must come in parts before any Descendants.
	Keys        []string `json:"keys,omitempty"`
	Prefix      string   `json:"prefix,omitempty"`
	Descendants []Target `json:"descendants,omitempty"`
	// More means that another part follows. Nothing is done before the last.
	More bool `json:"more,omitempty"`
}

// Bounds are stores and prefixes of keys. An empty list is all of them.
type Bounds struct {
	Stores   []string `json:"stores,omitempty"`
	Prefixes []string `json:"prefixes,omitempty"`
}

func (b *Bounds) cover(t Target) bool {
	return b == nil || (len(b.Stores) == 0 || slices.Contains(b.Stores, t.Store)) &&
		(len(b.Prefixes) == 0 || slices.ContainsFunc(b.Prefixes, func(prefix string) bool { return strings.HasPrefix(t.Key, prefix) }))
}

// What the reconciler can do.
const (
	OpRestore  = "restore"
	OpReaffirm = "reaffirm"
	OpRemove   = "remove"
	OpForget   = "forget"
	OpRederive = "rederive"
	OpReindex  = "reindex"
	OpReread   = "reread"
	OpScan     = "scan"
	OpSetAside = "set_aside"
	OpPutBack  = "put_back"
	OpDiscard  = "discard"
	OpUndo     = "undo"
	OpAccept   = "accept"
	OpErase    = "erase"
	// OpReview is a plan that only a person can carry out.
	OpReview = "review"
)

// What comes of a step.
const (
	// Began precedes a change of the store, and claims the item for one reconciler.
	Began = "began"
	Done  = "done"
	// Skipped means that there was nothing to do, and Refused that it must not be done.
	Skipped = "skipped"
	Refused = "refused"
	// Deferred is tried again at Retry, or when Parent has been dealt with. With neither, it is planned again.
	Deferred = "deferred"
	// Asked needs a person's approval, and Escalated cannot be done.
	Asked     = "needs_approval"
	Escalated = "escalated"
)

// Step is the reconciler's progress on one item.
type Step struct {
	Incident string `json:"incident"`
	Target
	// Turn is the item's when the step was decided. If that has moved on, the
	// step counts only if it ends the change that the item has begun.
	Turn    int64  `json:"turn"`
	Op      string `json:"op"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason,omitempty"`
	// Request and Actor asked for it, if anyone did.
	Request string `json:"request,omitempty"`
	Actor   string `json:"actor,omitempty"`
	// Preview means that nothing was done: this is what would be.
	Preview bool         `json:"preview,omitempty"`
	Change  *Change      `json:"change,omitempty"`
	Retry   schemas.Time `json:"retry,omitempty"`
	Parent  *Target      `json:"parent,omitempty"`
	// Failed counts a Deferred step against the item's tries.
	Failed bool `json:"failed,omitempty"`
	// Unknown leaves the change of a Deferred step begun, since it may have been made.
	Unknown bool `json:"unknown,omitempty"`
}

// Change is one write to a store.
type Change struct {
	Op      string `json:"op"`
	WriteID string `json:"write_id"`
	// Request and Actor are those of its steps, for a reconciler that takes it over.
	Request string `json:"request,omitempty"`
	Actor   string `json:"actor,omitempty"`
	// Before and After are zero for "absent".
	Before schemas.Hash `json:"before,omitzero"`
	After  schemas.Hash `json:"after,omitzero"`
	// Stray means that the ledger did not expect Before. If it did, Claim was Before's.
	Stray bool         `json:"stray,omitempty"`
	Claim schemas.Hash `json:"claim,omitzero"`
	// Final says why it cannot be undone, if it cannot.
	Final string `json:"final,omitempty"`
}

package story

import "github.com/memvigil/memvigil/schemas"

// Values of Story.State. Only StateClear may be shown as good.
const (
	// StateWithheld has an open finding that keeps it from readers.
	StateWithheld = "withheld"
	// StateFlagged has an open finding, and is served all the same.
	StateFlagged = "flagged"
	// StateUnverified has no open finding, but Gaps says why that proves too little.
	StateUnverified = "unverified"
	// StateUnknown has never been seen.
	StateUnknown = "unknown"
	// StateClear has no open finding, in a store that is watched.
	StateClear = "clear"
)

// Story is all that is known of one key, within a grant.
type Story struct {
	Store   string       `json:"store"`
	Key     string       `json:"key"`
	At      schemas.Time `json:"at"`
	State   string       `json:"state"`
	Summary string       `json:"summary"`
	// Mode and Coverage are the store's. Gaps are the store's and the key's own.
	Mode     string `json:"mode"`
	Coverage string `json:"coverage"`
	Gaps     []Gap  `json:"gaps"`
	// Open are the findings that are open on the key or its segment.
	Open []Finding `json:"open"`
	// Incidents are the ids of those that it is in, or has been acted on in.
	Incidents []string `json:"incidents"`
	// Timeline goes from the oldest.
	Timeline []Entry `json:"timeline"`
	// Readers has those who were served bad content first.
	Readers []Reader `json:"readers"`
	// Cuts say, in a sentence each, what was left out.
	Cuts []string `json:"cuts"`
	// Next has the likeliest first. It is empty if nothing needs doing.
	Next []Step `json:"next"`
}

// Finding is an open finding.
type Finding struct {
	ID       string       `json:"id"`
	At       schemas.Time `json:"at"`
	Kind     string       `json:"kind"`
	Reason   string       `json:"reason,omitempty"`
	Severity string       `json:"severity"`
	Withhold bool         `json:"withhold"`
	Segment  string       `json:"segment,omitempty"`
	// Incident and State are those of its item, once the reconciler has filed it.
	Incident string         `json:"incident,omitempty"`
	State    string         `json:"state,omitempty"`
	Text     string         `json:"text"`
	Evidence map[string]any `json:"evidence,omitempty"`
}

// Values of Entry.Type.
const (
	// EntryWrite is a writer's write or forget, with what came of it.
	EntryWrite = "write"
	// EntryObserved is what the feed or a scan showed.
	EntryObserved = "observed"
	// EntryRead is one reader's reads of one content that got one answer.
	EntryRead    = "read"
	EntryVerdict = "verdict"
	// EntryAction is what a person asked for, or the reconciler did.
	EntryAction = "action"
	// EntryStore is a store-wide fact, such as a truncate, a distrust or maintenance.
	EntryStore = "store"
)

// Entry is one line of a timeline. Text says it all; the rest is for filters and links.
type Entry struct {
	At   schemas.Time `json:"at"`
	Type string       `json:"type"`
	Text string       `json:"text"`
	// Count and Last are set if it happened more than once.
	Count int64        `json:"count,omitempty"`
	Last  schemas.Time `json:"last,omitzero"`
	// Kind is a verdict's kind, an event's type, an action's name or a read's answer.
	Kind     string       `json:"kind"`
	Reason   string       `json:"reason,omitempty"`
	Severity string       `json:"severity,omitempty"`
	Finding  string       `json:"finding,omitempty"`
	Incident string       `json:"incident,omitempty"`
	Hash     schemas.Hash `json:"hash,omitzero"`
	// Actor is the writer, the reader, or who asked.
	Actor    string         `json:"actor,omitempty"`
	Sources  []string       `json:"sources,omitempty"`
	Parents  []Ref          `json:"parents,omitempty"`
	Evidence map[string]any `json:"evidence,omitempty"`
}

// Ref names a content of a key.
type Ref struct {
	Store string       `json:"store"`
	Key   string       `json:"key"`
	Hash  schemas.Hash `json:"hash,omitzero"`
}

// Reader is one reader's reads of one content that got one answer.
type Reader struct {
	Reader string `json:"reader"`
	// Answer is serve, retry or withhold.
	Answer string `json:"answer"`
	// Hash is zero if the key was absent.
	Hash schemas.Hash `json:"hash,omitzero"`
	// Bad means that a finding names the content, and has not been taken back.
	Bad   bool         `json:"bad"`
	Count int64        `json:"count"`
	First schemas.Time `json:"first"`
	Last  schemas.Time `json:"last"`
	Text  string       `json:"text"`
}

// Step is a command to run.
type Step struct {
	// Action is the command's name: repair, accept, undo, trust, incidents and so on.
	Action string `json:"action"`
	// Command is quoted for the shell, and has no control characters.
	Command string `json:"command"`
	Why     string `json:"why"`
}

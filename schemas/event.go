// Package schemas is memvigil's wire contract: the Go types of everything on
// its topics, their Avro and JSON forms, and the content hash.
package schemas

import "encoding/json"

// Type names a kind of event.
type Type string

// The event types.
const (
	TypeIntent     Type = "intent"
	TypeAck        Type = "ack"
	TypeAbort      Type = "abort"
	TypeRead       Type = "read"
	TypeLease      Type = "lease"
	TypeChange     Type = "change"
	TypeTruncate   Type = "truncate"
	TypeHeartbeat  Type = "heartbeat"
	TypeGap        Type = "gap"
	TypeScan       Type = "scan"
	TypeRow        Type = "row"
	TypeWALAppend  Type = "wal_append"
	TypeIndexEntry Type = "index_entry"
	TypeCompaction Type = "compaction"
	TypeStore      Type = "store"
	TypeDelegate   Type = "delegate"
	TypeTrust      Type = "trust"
	TypeBaseline   Type = "baseline"
	TypeAudit      Type = "audit"
	TypeResolve    Type = "resolve"
	TypeCatchUp    Type = "catch_up"
	TypeTick       Type = "tick"
	TypeRules      Type = "rules"
)

// Keyed reports whether events of this type concern one key. The others are
// store-wide, and every partition gets a copy.
func (t Type) Keyed() bool {
	switch t {
	case TypeIntent, TypeAck, TypeAbort, TypeRead, TypeChange, TypeRow, TypeWALAppend, TypeIndexEntry, TypeResolve:
		return true
	default:
		return false
	}
}

// Values of Event.Op.
const (
	OpWrite  = "write"
	OpForget = "forget"
	OpPut    = "put"
	OpDelete = "delete"
	// OpParts is a change that left the content alone.
	OpParts = "parts"
	// OpSetAside and OpPutBack are intents of the reconciler alone. They explain
	// what the store is about to show, and change nothing that the ledger expects.
	OpSetAside = "set_aside"
	OpPutBack  = "put_back"
)

// Values of Event.Phase, for a scan and for a compaction.
const (
	PhaseBegin       = "begin"
	PhaseEnd         = "end"
	PhaseStarted     = "started"
	PhaseInterrupted = "interrupted"
	PhaseResumed     = "resumed"
	PhaseMerged      = "merged"
	PhaseIndexed     = "indexed"
	PhaseDropped     = "dropped"
)

// WriterReconciler is the writer that may write under any lease. No
// credential but the reconciler's own may name it.
const WriterReconciler = "reconciler"

// Event is any input. Type says which fields count; docs/reference/events.md lists them.
// A zero Time or Hash and a nil pointer mean that the field was left out.
type Event struct {
	Type  Type
	Store string
	Key   string
	ID    string
	At    Time

	// Content, and what is said of it. A trust event's pattern is Source[0].
	Hash        Hash
	Source      []string
	DerivedFrom []Parent
	Claim       Hash
	ExpiresAt   Time
	Corrects    bool
	Version     *int64
	// Value is the content itself, on its way to the vault. It reaches no topic
	// that memvigil writes.
	Value json.RawMessage

	// Writes. An empty Op is OpWrite on an intent and OpPut on a change.
	WriteID      string
	Writer       string
	Op           string
	Token        int64
	Consolidated bool

	// Reads.
	Absent  bool
	Reader  string
	Replica bool
	// Inspect asks for the key's standing, and is the reconciler's alone. Such a
	// read is served to nobody, and with no content it observes nothing.
	Inspect bool

	// Feeds. OverLimit names the limit that a store's row is past.
	Position  []int64
	Reason    string
	Phase     string
	OverLimit string
	// Scan names the scan that a scan event or a row belongs to, if its sender names them.
	Scan string
	// Parts is nil unless the store has parts. A change has those that it changed, and a row has all.
	Parts *[]Part

	// Logs and their indexes.
	Segment    string
	Gen        *int64
	Offset     *int64
	Tombstone  bool
	Supersedes *Address
	ValidFrom  Time
	Copy       bool
	Deleted    bool

	// Operators.
	Prefix   string
	To       string
	Since    Time
	Until    Time
	Trusted  bool
	Baseline string
	Root     string
	Action   string
	Settings *Settings
	// Findings, if any, make a resolve count only while no other finding is open on its key.
	Findings []string
	// Rules is the version of the rules that a rules event puts in force.
	Rules int32

	// Stamp is set by the pipeline. The JSON form does not carry it.
	Stamp Stamp
}

// Stamp is what the pipeline adds to an event on its way to the events topic.
type Stamp struct {
	// Appended is the appending process's time. It moves the partition's clock.
	Appended Time
	// Seq numbers store-wide events from 1, so that each is applied once and in order.
	Seq int64
	// Ticket comes back on a read's answer, to find the request that waits for it.
	Ticket string
	// Term is that of the ingest that held the store's feed. Once a store-wide event has shown a later one, this event is ignored.
	Term int64
}

// Parent is content that other content was made from. A zero Hash means the
// key's present entry.
type Parent struct {
	Store string
	Key   string
	Hash  Hash
}

// PartsOverflow names the one Part that stands for a list of over MaxParts.
const PartsOverflow = "%overflow"

// Part is something that a store makes from a key's content, such as a vector. A zero Hash means deleted.
type Part struct {
	Name string
	Hash Hash
}

// Address locates a record of a log-structured store. An empty Segment is the
// event's own segment, and a nil Gen is any generation.
type Address struct {
	Segment string
	Gen     *int64
	Offset  int64
}

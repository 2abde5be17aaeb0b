package schemas

import "cmp"

// Message is anything that has an Avro schema: *Event, *Verdict, *Answer,
// *Hold, *Action, *DeadLetter, *Entry or *Feedback.
type Message interface{ message() }

func (*Event) message()      {}
func (*Verdict) message()    {}
func (*Answer) message()     {}
func (*Hold) message()       {}
func (*Action) message()     {}
func (*DeadLetter) message() {}
func (*Entry) message()      {}
func (*Feedback) message()   {}

// Origin is the event that caused an output, and the output's place among
// those that it caused. Outputs of one origin partition are published in this
// order, so one high-water mark for each topic partition drops every repeat.
type Origin struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	Ordinal   int32 `json:"ordinal"`
}

// Compare orders two origins of the same partition.
func (o Origin) Compare(other Origin) int {
	return cmp.Or(cmp.Compare(o.Offset, other.Offset), cmp.Compare(o.Ordinal, other.Ordinal))
}

// Severities of a verdict.
const (
	SeverityInfo     = "info"
	SeverityWarning  = "warning"
	SeverityCritical = "critical"
)

// KindCleared is the kind of the verdict that closes a finding.
const KindCleared = "cleared"

// KindHoldChanged is the kind of the verdict that says that an open finding,
// which it names, has gained or lost its hold because its store's mode changed.
const KindHoldChanged = "hold_changed"

// ActionNone is the action of a verdict that asks for nothing.
const ActionNone = "none"

// Verdict is a detector's conclusion about a key, a segment or a whole store.
type Verdict struct {
	ID string
	// Finding is set on a verdict that stays open, and on the cleared that closes it.
	Finding  string
	At       Time
	Kind     string
	Clears   string
	Reason   string
	Severity string
	Store    string
	Key      string
	Segment  string
	// Withhold is false on a cleared.
	Withhold bool
	Action   string
	Evidence Evidence
	Origin   Origin
}

// Values of Answer.Answer.
const (
	Serve    = "serve"
	Retry    = "retry"
	Withhold = "withhold"
)

// Answer tells a reader whether it may use what it read.
type Answer struct {
	// Read is the read's ID.
	Read   string
	Answer string
	// WouldBe is the answer that a store in ModeObserve was spared, if any.
	WouldBe string
	Store   string
	Key     string
	// Standing answers a read with Inspect. Only the reconciler reads it.
	Standing []byte
	// Findings are the open findings behind a withhold.
	Findings []string
	// Hash, Reader and At repeat the read's, so that answers record who was served what.
	Hash   Hash
	Reader string
	At     Time
	// Ticket repeats the read's Stamp.Ticket. The JSON form does not carry it.
	Ticket string
	Origin Origin
}

// Hold is a record of the quarantine topic: a withholding finding began or
// ended. A key or segment is held while any of its findings is open.
type Hold struct {
	Finding string
	Open    bool
	// Verdict opened the finding, or is the cleared that closed it.
	Verdict Verdict
	// Origin is that of Verdict.
	Origin Origin
}

// Action is something that the reconciler did.
type Action struct {
	ID      string
	At      Time
	Action  string
	Outcome string
	Reason  string
	Actor   string
	Finding string
	Store   string
	Key     string
	Segment string
	// Incident is empty on a hold and a release.
	Incident string
	// Before and After are what the key held around a change. Zero is nothing.
	Before, After Hash
	Origin        Origin
}

// DeadLetter points to a record that could not be read. It holds none of it.
type DeadLetter struct {
	At        Time
	Topic     string
	Partition int32
	Offset    int64
	Cause     string
}

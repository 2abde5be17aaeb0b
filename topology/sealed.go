package topology

import (
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

// Sealed is a log that hides names as they are appended, and shows them again as they are fetched.
type Sealed interface {
	streams.Log
	// Bare is the log beneath.
	Bare() streams.Log
	// StoredKey is a memory key as the topics have it.
	StoredKey(key string) string
	// Admit returns a *schemas.FieldError for a valid event that cannot be sealed.
	Admit(e *schemas.Event) error
}

// PartitionOf returns the partition of events that has a key.
func (t Topology) PartitionOf(key string) int {
	if sealed, ok := t.Log.(Sealed); ok {
		key = sealed.StoredKey(key)
	}
	return streams.PartitionOf(key, t.Partitions)
}

// Admit returns a *schemas.FieldError for a valid event that the log would never take.
func (t Topology) Admit(e *schemas.Event) error {
	if sealed, ok := t.Log.(Sealed); ok {
		return sealed.Admit(e)
	}
	return nil
}

// bare is for copying records as they are.
func (t Topology) bare() streams.Log {
	if sealed, ok := t.Log.(Sealed); ok {
		return sealed.Bare()
	}
	return t.Log
}

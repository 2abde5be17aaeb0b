package client

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

var (
	// ErrConflict is what a Callback's Swap returns if the key no longer holds the old record.
	ErrConflict = errors.New("the key has changed")
	// ErrDeclined, from any function of a Callback, says that nothing was
	// changed and that trying again will not help. The repair is escalated.
	// Any other error is taken for an outage.
	ErrDeclined = errors.New("the callback declines")
)

// Callback is how the reconciler reads and repairs one store. What is left nil
// is not offered. Changes go straight to the store: the reconciler ledgers them.
type Callback[V any] struct {
	// Backend's Put and Delete follow a Get and a comparison, under Lock. A
	// write in between by someone who does not hold that lock is overwritten.
	// Get must not read a replica or a cache.
	Backend[V]
	// Lock takes the lock that the store's other writers take.
	Lock func(ctx context.Context, key string) (unlock func(), err error)
	// Read replaces Get, for a store that has more to say of a key.
	Read func(ctx context.Context, key string) (Record[V], error)
	// Swap replaces Put and Delete. In one atomic step it makes the key hold
	// next if it still holds old, where nil is absent. Otherwise it returns ErrConflict.
	Swap func(ctx context.Context, key string, old, next *Record[V]) (version *int64, err error)
	// Scan returns up to limit of the keys with the prefix that follow after,
	// in a fixed order. At first after is empty. Returning no keys ends the scan.
	Scan func(ctx context.Context, prefix, after string, limit int) ([]string, error)
	// Reindex rebuilds a key's entry from what it indexes, or removes it if that is gone.
	Reindex func(ctx context.Context, key string) error
	// ReindexSegment rebuilds all the entries of a segment.
	ReindexSegment func(ctx context.Context, segment string) error
	// Derive makes a key's value from those parents alone. It writes nothing.
	Derive func(ctx context.Context, key string, parents []Ancestor) (Derived[V], error)
}

// Record is what a store holds under a key. All but Value is optional.
type Record[V any] struct {
	Value     V
	Version   *int64
	ExpiresAt time.Time
	// Rest is whatever else it takes to put the record back, in any form.
	// Swap gets it with the value that it was read with, where that is known.
	Rest []byte
	// Segment, Gen and Offset are an index entry's stamp.
	Segment     string
	Gen, Offset *int64
}

// Ancestor is verified, clean content to derive from.
type Ancestor struct {
	Store, Key string
	Value      json.RawMessage
}

// Derived is a rebuilt value. Claim and Source are as for a Put, and optional.
type Derived[V any] struct {
	Value V
	// None says that those parents yield no value.
	None   bool
	Claim  string
	Source []string
}

// Callback returns the store's backend with the lock that its Put and Delete
// take, so that a repair never overwrites a write made through s.
func (s *Store[V]) Callback() Callback[V] {
	return Callback[V]{Backend: s.backend, Lock: s.locks.lock}
}

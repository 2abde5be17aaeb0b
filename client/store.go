package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// defaultRereadFor outlasts a store's default read_lag.
const defaultRereadFor = 3 * time.Second

// Backend is the user's own store. A version is nil where the store has none.
type Backend[V any] struct {
	// Get returns ErrNotFound for an absent key.
	Get func(ctx context.Context, key string) (value V, version *int64, err error)
	// Put and Delete wrap ErrNotWritten if they certainly changed nothing.
	Put func(ctx context.Context, key string, value V) (version *int64, err error)
	// Delete may return ErrNotFound, which counts as success.
	Delete func(ctx context.Context, key string) error
}

// Store is a Backend whose writes are ledgered and whose reads are verified.
// Values are hashed here, in their encoding/json form, and sent only with
// SendValue. While the server is down, every call fails. It is safe for
// concurrent use if the Backend is.
type Store[V any] struct {
	client    *Client
	name      string
	backend   Backend[V]
	defaults  []Detail
	rereadFor time.Duration
	locks     *keyLocks
}

// Wrap returns backend as the store that the server knows by name.
func Wrap[V any](c *Client, name string, backend Backend[V], defaults ...Detail) *Store[V] {
	return &Store[V]{c, name, backend, slices.Clone(defaults), defaultRereadFor, new(keyLocks)}
}

func (s *Store[V]) draft(key string, given []Detail) *details {
	d := &details{
		put:    schemas.Event{Type: schemas.TypeIntent, Store: s.name, Key: key, Op: schemas.OpWrite},
		forget: schemas.Event{Type: schemas.TypeIntent, Store: s.name, Key: key, Op: schemas.OpForget},
		read:   schemas.Event{Type: schemas.TypeRead, Store: s.name, Key: key},
	}
	for _, detail := range slices.Concat(s.defaults, given) {
		detail(d)
	}
	return d
}

// Get returns the key's value once the server has said that it may be used.
// Otherwise the error is ErrNotFound, a *WithheldError, ErrUnverified or the
// backend's own.
func (s *Store[V]) Get(ctx context.Context, key string, details ...Detail) (V, error) {
	var none V
	seen, err := s.verify(ctx, s.draft(key, details).read, func(observation[V]) bool { return false })
	switch {
	case err != nil:
		return none, err
	case seen.answer.Answer == schemas.Withhold:
		return none, &WithheldError{Store: s.name, Key: key, Findings: seen.answer.Findings}
	case seen.read.Absent:
		return none, ErrNotFound
	}
	return seen.value, nil
}

// Put logs its intent, writes, and reports the outcome. After ErrNotWritten
// the store is unchanged, after ErrUnacknowledged it has the value, and after
// any other error, which is the backend's, it may be either.
func (s *Store[V]) Put(ctx context.Context, key string, value V, details ...Detail) (err error) {
	d := s.draft(key, details)
	intent := d.put
	if intent.Value, intent.Hash, err = content(value); err != nil {
		return because(ErrNotWritten, err)
	}
	if !d.sendValue {
		intent.Value = nil
	}
	return s.client.ledger(ctx, intent, s.locks.around(ctx, key, func() (*int64, error) { return s.backend.Put(ctx, key, value) }))
}

// Delete forgets the key, and reads it again to see that it is gone. It fails
// as Put does, or with ErrNotForgotten or ErrUnverified.
func (s *Store[V]) Delete(ctx context.Context, key string, details ...Detail) error {
	d := s.draft(key, details)
	var removed schemas.Hash
	err := s.client.ledger(ctx, d.forget, s.locks.around(ctx, key, func() (*int64, error) {
		if before, err := s.observe(ctx, d.read); err == nil {
			removed = before.read.Hash
		}
		if err := s.backend.Delete(ctx, key); !errors.Is(err, ErrNotFound) {
			return nil, err
		}
		return nil, nil
	}))
	if err != nil {
		return err
	}
	return s.confirmGone(ctx, d.read, removed)
}

// confirmGone also accepts new content that the server serves: another writer
// has put the key since. The content that was there before is never accepted,
// since a store without a lease is served whatever it holds.
func (s *Store[V]) confirmGone(ctx context.Context, read schemas.Event, removed schemas.Hash) error {
	seen, err := s.verify(ctx, read, func(o observation[V]) bool { return o.read.Absent })
	switch {
	case errors.Is(err, ErrUnverified):
		return err
	case err != nil:
		return because(ErrUnverified, err)
	case seen.read.Absent, seen.answer.Answer == schemas.Serve && seen.read.Hash != removed:
		return nil
	}
	return ErrNotForgotten
}

package repair

import (
	"context"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
)

// With a secret key, the detector knows content by its sealed hash, and so do
// the plans and every decision here. Stores, callbacks and the vault know it by
// its plain hash. This file is where one becomes the other.

// see takes in what a connector showed.
func (s *store) see(seen *sight, item connector.Item) {
	seen.held, seen.plain, seen.unread = item, item.Hash, item.Err
	seen.held.Hash = s.key.Hash(item.Hash)
}

// row is an item of a scan, as the detector is to have it.
func (s *store) row(item connector.Item) *schemas.Event {
	return &schemas.Event{Type: schemas.TypeRow, Store: s.name, Key: item.Key, Hash: s.key.Hash(item.Hash), Version: item.Version, ExpiresAt: item.ExpiresAt}
}

// hash returns the sealed hash of a value.
func (s *store) hash(content []byte) (schemas.Hash, error) {
	plain, err := schemas.HashJSON(content)
	return s.key.Hash(plain), err
}

// fromVault returns vault.ErrNotFound too if the store has no vault.
func (s *store) fromVault(key string, hash schemas.Hash) (value, error) {
	if s.vault == nil {
		return value{}, vault.ErrNotFound
	}
	return s.sealed(s.vault.Find(s.name, key, func(plain schemas.Hash) bool { return s.key.Hash(plain) == hash }))
}

// evidence returns what the repair with that write id found.
func (s *store) evidence(key, writeID string) (value, error) {
	if s.vault == nil {
		return value{}, vault.ErrNotFound
	}
	return s.sealed(s.vault.Evidence(s.name, key, writeID))
}

func (s *store) sealed(v value, err error) (value, error) {
	v.Hash = s.key.Hash(v.Hash)
	return v, err
}

// plainHash is for a value that is in hand. Without a key, it is the hash that came with it.
func (s *store) plainHash(hash schemas.Hash, content []byte) schemas.Hash {
	if s.key != nil {
		hash, _ = schemas.HashJSON(content) // It was hashed when it was read.
	}
	return hash
}

// derive asks the user's code for a value.
func (s *store) derive(ctx context.Context, id, key string, clean []connector.Parent) (connector.Derived, error) {
	question := connector.Derivation{ID: id, Key: key}
	for _, p := range clean {
		p.Hash = s.plainHash(p.Hash, p.Value)
		question.Parents = append(question.Parents, p)
	}
	derived, err := s.code.Derive(ctx, question)
	derived.Claim = s.key.Hash(derived.Claim)
	return derived, err
}

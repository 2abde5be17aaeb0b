// Package vault keeps the values that repairs restore, and the evidence of what
// they found, encrypted, in a folder that several processes share.
//
// Each key has one file. Readers take no lock, since a file is only ever
// replaced whole. Writers take turns, under one lock.
package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/schemas"
)

var (
	// ErrNotFound means that it was never kept, or has been erased or swept.
	ErrNotFound = errors.New("not in the vault")
	// ErrDamaged marks a file that is not as the vault wrote it.
	ErrDamaged = errors.New("is damaged")
)

// Vault is safe for goroutines and for several processes.
type Vault struct {
	dir, keyFile string
	retention    time.Duration
	now          func() time.Time

	mu sync.Mutex
	// secret is the folder's, once it has been seen. It never changes.
	secret  []byte
	waiting []*job
	writing bool
}

// Value is content of a key. Rest is in the store's connector's form.
type Value struct {
	Store, Key string
	Hash       schemas.Hash
	Value      json.RawMessage
	Rest       []byte
}

// Evidence is what a repair found. Name is its write id. A zero Hash is an absent key.
type Evidence struct {
	Name string
	Value
}

// Open checks the key file against the folder, and writes nothing. An empty
// folder becomes a vault at the first write.
func Open(cfg config.Vault) (*Vault, error) {
	v := newVault(cfg)
	if _, err := v.unlock(); err != nil && !errors.Is(err, errEmpty) {
		return nil, err
	}
	return v, nil
}

func newVault(cfg config.Vault) *Vault {
	return &Vault{dir: cfg.Dir, keyFile: cfg.KeyFile, retention: cmp.Or(cfg.Retention, config.DefaultRetention), now: time.Now}
}

// Get returns the key's value that has that hash.
func (v *Vault) Get(store, key string, hash schemas.Hash) (Value, error) {
	return v.Find(store, key, func(h schemas.Hash) bool { return h == hash })
}

// Find returns the key's value whose hash is wanted, for a caller who knows only its sealed form.
func (v *Vault) Find(store, key string, wanted func(schemas.Hash) bool) (Value, error) {
	r, err := v.read(store, key)
	if err != nil {
		return Value{}, err
	}
	i := slices.IndexFunc(r.Values, func(h held) bool { return wanted(h.Hash) })
	if i < 0 {
		return Value{}, ErrNotFound
	}
	h := &r.Values[i]
	if !hashesTo(h.Value, h.Hash) {
		return Value{}, fmt.Errorf("the vault's value %w: it does not have its hash", ErrDamaged)
	}
	return Value{store, key, h.Hash, h.Value, h.rest()}, nil
}

func hashesTo(value []byte, hash schemas.Hash) bool {
	got, err := schemas.HashJSON(value)
	return err == nil && got == hash
}

// Put keeps content that the reconciler is about to ledger, unless it has been
// erased. It is durable on return.
func (v *Vault) Put(values ...Value) error {
	edits := make([]edit, len(values))
	for i, value := range values {
		if !hashesTo(value.Value, value.Hash) {
			return fmt.Errorf("value %d for the vault does not have its hash", i+1)
		}
		edits[i] = edit{store: value.Store, key: value.Key, apply: func(r *record, _ *facts) { r.put(value) }}
	}
	return v.update(context.Background(), edits)
}

// Keep keeps what repairs found, unless that content has been erased. It
// replaces evidence of the same name, and is durable on return.
func (v *Vault) Keep(found ...Evidence) error {
	edits := make([]edit, len(found))
	for i, e := range found {
		edits[i] = edit{store: e.Store, key: e.Key, apply: func(r *record, _ *facts) { r.keep(e) }}
	}
	return v.update(context.Background(), edits)
}

// Evidence returns what was kept under a name.
func (v *Vault) Evidence(store, key, name string) (Value, error) {
	r, err := v.read(store, key)
	if err != nil {
		return Value{}, err
	}
	i := slices.IndexFunc(r.Evidence, func(e exhibit) bool { return e.Name == name })
	if i < 0 {
		return Value{}, ErrNotFound
	}
	e := r.Evidence[i]
	return Value{store, key, e.Hash, e.Value, e.Rest}, nil
}

// Erase drops the keys' values and evidence, and counts them. As after a
// forget, only a later intent lets that content in again.
func (v *Vault) Erase(store string, keys ...string) (erased int, err error) {
	edits := make([]edit, len(keys))
	for i, key := range keys {
		edits[i] = edit{store: store, key: key, apply: func(r *record, _ *facts) { erased += r.erase(r.now) }}
	}
	if err := v.update(context.Background(), edits); err != nil {
		return 0, err
	}
	return erased, nil
}

// Keys lists, in no order, the keys with the prefix that have a value or
// evidence. It reads all of the store's files, and reports damage at the end.
func (v *Vault) Keys(store, prefix string, page func([]string) error) error {
	return v.list(context.Background(), store, page, func(r *record) bool {
		return len(r.Values)+len(r.Evidence) > 0 && strings.HasPrefix(r.Key, prefix)
	})
}

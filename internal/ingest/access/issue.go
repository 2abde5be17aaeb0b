package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/memvigil/memvigil/streams"
)

const idLength = 10

// ErrNoToken quotes nothing, since what was asked for may be a secret.
var ErrNoToken = errors.New("no stored token has that name, id or secret; a token in a file is revoked by taking it out of the configuration")

// Create stores a token that has passed Check. Asked again for the same name
// and secret, it returns the one that it made.
func (r *Registry) Create(ctx context.Context, spec Spec, by Deed) (Token, error) {
	if err := r.CatchUp(ctx); err != nil {
		return Token{}, err
	}
	if made, err := r.outcome(&spec); made.ID != "" || err != nil {
		return made, err
	}
	if err := r.write(ctx, record{ID: strings.ToLower(rand.Text()[:idLength]), Create: &spec, Deed: by}); err != nil {
		return Token{}, err
	}
	made, err := r.outcome(&spec)
	if made.ID == "" && err == nil {
		err = fmt.Errorf("%w: another was made at the same time, so try again", ErrConflict)
	}
	return made, err
}

// outcome returns the token that spec made, or why it can make none, or neither.
func (r *Registry) outcome(spec *Spec) (Token, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	now := r.now()
	if e := r.roll.byDigest[spec.SHA256]; e != nil && e.stateAt(now) == Active && sameSpec(&e.Spec, spec) {
		return e.listed(now), nil
	}
	return Token{}, r.roll.conflict(spec, now)
}

func sameSpec(a, b *Spec) bool {
	one, errA := json.Marshal(a)
	other, errB := json.Marshal(b)
	return errA == nil && errB == nil && string(one) == string(other)
}

// Revoke ends the token that has this id or digest, or else the newest of this name. It may be repeated.
func (r *Registry) Revoke(ctx context.Context, which string, by Deed) (Token, error) {
	if err := r.CatchUp(ctx); err != nil {
		return Token{}, err
	}
	t, err := r.named(which)
	if err != nil || t.State == Revoked {
		return t, err
	}
	if err := r.write(ctx, record{ID: t.ID, Deed: by}); err != nil {
		return Token{}, err
	}
	return r.named(t.ID)
}

func (r *Registry) named(which string) (Token, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	e := cmp.Or(r.roll.byDigest[which],
		r.roll.find(func(e *entry) bool { return e.ID == which }), r.roll.find(func(e *entry) bool { return e.Name == which }))
	if e == nil {
		return Token{}, ErrNoToken
	}
	return e.listed(r.now()), nil
}

func (r *Registry) write(ctx context.Context, rec record) error {
	rec.Format, rec.At = format, r.now().UTC()
	value, err := json.Marshal(rec)
	if err == nil {
		err = r.log.Append(ctx, r.topic, []streams.Record{{Value: value}})
	}
	if err != nil {
		return fmt.Errorf("the log is unavailable, so this may or may not have been done: %w", err)
	}
	return r.CatchUp(ctx)
}

// List returns the tokens as last read, oldest first.
func (r *Registry) List() []Token {
	r.mu.RLock()
	defer r.mu.RUnlock()
	now, tokens := r.now(), make([]Token, len(r.roll.entries))
	for i, e := range r.roll.entries {
		tokens[i] = e.listed(now)
	}
	return tokens
}

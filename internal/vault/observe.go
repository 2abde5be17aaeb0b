package vault

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/memvigil/memvigil/schemas"
)

// Seen is a valid event on its way to the log, with its Value if it came with one.
type Seen struct {
	*schemas.Event
	// Rest is the row alone, as a change showed it.
	Rest []byte
	// Reborn means that this is a new row, whatever the key held before.
	Reborn bool
	// Vectors are the rows of its parts, by name.
	Vectors map[string][]byte
}

// Observe keeps what events bring, and erases what they forget. It is durable
// on return, and may be repeated. It touches no file for reads or heartbeats.
func (v *Vault) Observe(ctx context.Context, events ...Seen) error {
	var edits []edit
	for _, e := range events {
		apply := effectOf(e)
		if apply == nil {
			continue
		}
		if e.Type.Keyed() {
			edits = append(edits, edit{store: e.Store, key: e.Key, apply: apply})
			continue
		}
		// A turn takes each key's edits together, so what governs them has a turn between.
		if err := v.update(ctx, append(edits, edit{store: e.Store, key: factsKey, apply: apply})); err != nil {
			return err
		}
		edits = nil
	}
	return v.update(ctx, edits)
}

func effectOf(seen Seen) func(*record, *facts) {
	own := *seen.Event // The edit may outlive the call.
	e := &own
	switch e.Type {
	case schemas.TypeIntent:
		if e.Op == schemas.OpForget {
			return func(r *record, _ *facts) { r.forget(e) }
		}
		return func(r *record, f *facts) { r.intend(e, f) }
	case schemas.TypeAck:
		return func(r *record, _ *facts) { r.ack(e) }
	case schemas.TypeAbort:
		return func(r *record, _ *facts) { r.abort(e) }
	case schemas.TypeChange, schemas.TypeRow, schemas.TypeWALAppend:
		return func(r *record, f *facts) { r.show(Seen{e, seen.Rest, seen.Reborn, seen.Vectors}, f) }
	case schemas.TypeResolve:
		return func(r *record, _ *facts) { r.accept(); r.acceptVectors() }
	case schemas.TypeScan, schemas.TypeTruncate, schemas.TypeGap, schemas.TypeLease, schemas.TypeDelegate:
		if e.Phase != schemas.PhaseBegin {
			return func(r *record, _ *facts) { r.ownFacts().learn(e, r.now) }
		}
	}
	return nil
}

// Scanned reports whether a whole scan of the store has passed through the vault.
func (v *Vault) Scanned(store string) (bool, error) {
	r, err := v.read(store, factsKey)
	return err == nil && r.ownFacts().Scanned, err
}

// Knows reports whether the vault has ever kept anything for a store.
func (v *Vault) Knows(store string) (bool, error) {
	g, err := v.unlock()
	if err == nil {
		_, err = os.Stat(filepath.Join(v.dir, g.folderOf(store)))
	}
	if errors.Is(err, errEmpty) || g != nil && errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Probe writes a file, to see that the vault can be written.
func (v *Vault) Probe(ctx context.Context) error {
	return v.update(ctx, []edit{{name: probeFile, apply: func(r *record, _ *facts) { r.Steps++ }}})
}

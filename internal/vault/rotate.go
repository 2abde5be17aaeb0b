package vault

import (
	"context"
	"errors"
	"fmt"
)

// Rotation is what Rotate did.
type Rotation struct {
	// Key is the id of the key that writes now.
	Key     string   `json:"key"`
	Retired []string `json:"retired"`
	// Files were sealed anew. Damaged ones could not be read, under any key.
	Files   int `json:"files"`
	Damaged int `json:"damaged"`
}

// Rotate seals every file with a new key, and takes the older ones out of the
// key file. If that has several keys already, the last is the new one: so a
// rotation that was interrupted goes on, and keys can be handed out beforehand.
func (v *Vault) Rotate(ctx context.Context) (done Rotation, err error) {
	if err := v.locked(func(*ring) error { return nil }); err != nil {
		return done, err
	}
	rotating, err := v.lock("rotate.lock", 0)
	if err != nil {
		return done, fmt.Errorf("cannot start a rotation: %w", err)
	}
	defer rotating.Close()
	var newest key
	if err := v.locked(func(g *ring) (err error) {
		newest, err = v.promote(g)
		for _, id := range g.Retiring {
			done.Retired = append(done.Retired, id.String())
		}
		return err
	}); err != nil {
		return done, err
	}
	done.Key = newest.id().String()
	if err := v.reseal(ctx, newest.id(), &done); err != nil {
		return done, fmt.Errorf("the rotation is not finished, and goes on when it is run again: %w", err)
	}
	return done, v.locked(func(g *ring) error { return v.retire(g, newest) })
}

// promote has the new key in the key file before any file needs it.
func (v *Vault) promote(g *ring) (key, error) {
	if len(g.listed) == 1 {
		g.listed = append(g.listed, newKey())
		if err := replaceKeys(v.keyFile, g.listed...); err != nil {
			return key{}, fmt.Errorf("cannot add a key to %s; add one as its last line, and run this again: %w", v.keyFile, err)
		}
	}
	newest := g.listed[len(g.listed)-1]
	g.Retiring = nil
	for _, k := range g.listed[:len(g.listed)-1] {
		g.Retiring = append(g.Retiring, k.id())
	}
	return newest, g.saveHeader(newest)
}

// reseal walks until it finds nothing left, since a listing may skip a file
// while others are renamed beside it.
func (v *Vault) reseal(ctx context.Context, newest keyID, done *Rotation) error {
	if err := v.Probe(ctx); err != nil {
		return err
	}
	for {
		files, err := v.refresh(ctx, func(r *record) bool { return r.size > 0 && r.sealedBy != newest })
		done.Files += files
		if damage, ok := errors.AsType[*Damage](err); ok {
			done.Damaged, err = damage.Files, nil
		}
		if err != nil || files == 0 {
			return err
		}
	}
}

func (v *Vault) retire(g *ring, newest key) error {
	g.Retiring = nil
	if err := g.saveHeader(newest); err != nil {
		return err
	}
	if err := replaceKeys(v.keyFile, newest); err != nil {
		return fmt.Errorf("all is sealed with the new key, but %s cannot be changed; remove all keys but its last: %w", v.keyFile, err)
	}
	return nil
}

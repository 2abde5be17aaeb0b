package vault

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// turnEdits is about how many edits are made before other writers get a turn.
const turnEdits = 512

// edit changes one file: a key's, or else the one that name gives.
type edit struct {
	store, key, name string
	// apply may be nil, to prune the file and seal it with the key that writes.
	apply func(*record, *facts)
}

// job is edits that wait for a turn. Jobs that wait together share its flushes.
type job struct {
	edits []edit
	done  chan error
}

// update makes edits durable, in order. If ctx ends first, they may still be made.
func (v *Vault) update(ctx context.Context, edits []edit) error {
	for some := range slices.Chunk(edits, turnEdits) {
		if err := v.await(ctx, &job{some, make(chan error, 1)}); err != nil {
			return fmt.Errorf("cannot write the vault: %w", err)
		}
	}
	return nil
}

func (v *Vault) await(ctx context.Context, j *job) error {
	v.mu.Lock()
	v.waiting = append(v.waiting, j)
	if !v.writing {
		v.writing = true
		go v.work() // A volume that hangs holds this one goroutine.
	}
	v.mu.Unlock()
	select {
	case err := <-j.done:
		return err
	case <-ctx.Done():
		v.mu.Lock()
		defer v.mu.Unlock()
		v.waiting = slices.DeleteFunc(v.waiting, func(other *job) bool { return other == j })
		return ctx.Err()
	}
}

func (v *Vault) work() {
	for {
		jobs, edits := v.take()
		if len(jobs) == 0 {
			return
		}
		err := v.locked(func(g *ring) error { return v.commit(g, edits) })
		for _, j := range jobs {
			j.done <- err
		}
	}
}

func (v *Vault) take() (jobs []*job, edits []edit) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, j := range v.waiting {
		if len(edits) < turnEdits {
			jobs, edits = append(jobs, j), append(edits, j.edits...)
		}
	}
	v.waiting, v.writing = slices.Delete(v.waiting, 0, len(jobs)), len(jobs) > 0
	return jobs, edits
}

// turn is one holding of the lock.
type turn struct {
	*ring
	*drafts
	vault *Vault
	facts map[string]*facts
}

func (v *Vault) commit(g *ring, edits []edit) error {
	d, err := openDrafts(v.dir)
	if err != nil {
		return err
	}
	defer d.dir.Close()
	var names []string
	byName := map[string][]edit{}
	for _, e := range edits {
		if e.name == "" {
			e.name = g.nameOf(e.store, e.key)
		}
		if byName[e.name] == nil {
			names = append(names, e.name)
		}
		byName[e.name] = append(byName[e.name], e)
	}
	t := turn{g, d, v, map[string]*facts{}}
	for _, name := range names {
		if err := t.rewrite(name, byName[name]); err != nil {
			return err
		}
	}
	return d.commit()
}

// salvage starts a damaged file afresh: refusing would stop the store's feed for good.
func (t turn) salvage(name string) (r *record, damaged bool, err error) {
	if r, err = t.load(name); errors.Is(err, ErrDamaged) {
		slog.Error("what a file of the vault held is lost", "error", err)
		return new(record), true, nil
	}
	return r, false, err
}

func (t turn) rewrite(name string, edits []edit) error {
	r, damaged, err := t.salvage(name)
	if err != nil {
		return err
	}
	before := encode(r)
	r.now = schemas.TimeOf(t.vault.now())
	for _, e := range edits {
		if e.apply != nil {
			f, err := t.factsOf(e.store)
			if err != nil {
				return err
			}
			e.apply(r, f)
			if e.key == factsKey && r.Facts != nil {
				t.facts[e.store] = r.Facts
			}
		}
		r.prune(t.vault.retention)
		if e.apply != nil && len(r.Values)+len(r.Evidence) > 0 {
			r.Store, r.Key = e.store, e.key
		}
	}
	after := encode(r)
	if bytes.Equal(before, after) && !damaged && (r.size == 0 || r.sealedBy == t.writing) {
		return nil
	}
	return t.add(name, t.keys[t.writing].seal(name, after))
}

func (t turn) factsOf(store string) (*facts, error) {
	if t.facts[store] == nil {
		r, _, err := t.salvage(t.nameOf(store, factsKey))
		if err != nil {
			return nil, err
		}
		t.facts[store] = r.ownFacts()
	}
	return t.facts[store], nil
}

package repair

import (
	"errors"
	"fmt"
	"slices"

	"github.com/memvigil/memvigil/internal/connector"
	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/vault"
	"github.com/memvigil/memvigil/schemas"
)

// family is what an entry can be rebuilt from.
type family struct {
	*job
	// candidates are the parents that the book has nothing against, and clean those that proved so.
	candidates []model.StandingParent
	clean      []connector.Parent
	// facts are the clean ones whose value is the fact itself.
	facts []connector.Parent
	// lossy means that a parent with nothing against it is no longer to be had.
	lossy bool
}

func (f *family) places() (places []model.Place) {
	for _, p := range f.candidates {
		places = append(places, p.Place)
	}
	return places
}

// holdsUp reports whether a parent's item is to be dealt with before its children.
func (b *batch) holdsUp(parent *incident.Item) bool {
	idle := parent.State == incident.StatePlanned && b.book.Policy(parent.Store).Mode != schemas.ModeRepair
	return parent.Blocks() && (!idle || !parent.OnlyStale())
}

// gather sorts a job's parents by what the book knows. It gives the job a step if it must wait.
func (b *batch) gather(j *job) (*family, error) {
	f, erased := &family{job: j}, false
	for _, p := range j.standing.Parents {
		parent := incident.Target{Store: p.Store, Key: p.Key}
		items, err := b.troubles(j, parent)
		if err != nil {
			return nil, err
		}
		erased = erased || (j.Erase != "" && len(items) > 0)
		switch {
		case parent == j.Target:
			b.ownPast(f, p)
		case slices.Contains(j.Work.Circular, parent):
		case slices.ContainsFunc(items, b.holdsUp):
			j.waitFor(parent)
			return f, nil
		case !slices.ContainsFunc(items, unusable):
			f.candidates = append(f.candidates, p)
		}
	}
	if j.Erase != "" && !erased {
		j.skip("it is no longer made from what was erased")
	}
	return f, nil
}

// troubles returns a parent's items: for an erase its own, and else all that are open.
func (b *batch) troubles(j *job, parent incident.Target) ([]*incident.Item, error) {
	if j.Erase == "" {
		return b.book.Open(parent)
	}
	item, err := b.book.Item(j.Incident, parent)
	if item == nil {
		return nil, err
	}
	return []*incident.Item{item}, err
}

// unusable is for a parent's item that holds nothing up.
func unusable(parent *incident.Item) bool {
	if parent.Erase != "" {
		return parent.State != incident.StateRepaired && parent.State != incident.StateCleared
	}
	return parent.Has(movable)
}

// ownPast takes an earlier content of the key itself, which only the vault can have.
func (b *batch) ownPast(f *family, p model.StandingParent) {
	if p.Bad || p.Forgotten || f.Erase != "" {
		return
	}
	v, err := b.store.fromVault(p.Key, p.Hash)
	if err != nil {
		f.lossy = true
		return
	}
	f.clean = append(f.clean, connector.Parent{Store: p.Store, Key: p.Key, Hash: p.Hash, Value: v.Value})
}

// vet is R5 for one parent. It gives the job a step if that parent is in the way.
func (b *batch) vet(f *family, p model.StandingParent, seen *sight) {
	s, name := &seen.standing, fmt.Sprintf("its parent %q of %q", p.Key, p.Store)
	switch {
	case seen.withheld() && f.Erase != "":
	case seen.withheld():
		// Its finding is on the way to the book.
		f.waitFor(incident.Target{Store: p.Store, Key: p.Key})
	case seen.unread != nil && !errors.Is(seen.unread, connector.ErrUnsupported):
		f.fail(fmt.Errorf("%s cannot be read: %w", name, seen.unread))
	case seen.answer != schemas.Serve || s.Unsure != "" || seen.strays():
		f.retry(name + " is in doubt")
	case s.Expected.Bad:
	case s.Expected.Hash.IsZero():
		f.lossy = f.lossy || (p.Dropped && !p.Bad)
	case s.ExpiresAt != 0 && s.ExpiresAt <= now():
		f.lossy = true
	default:
		b.adopt(f, p, seen, name)
	}
}

func (b *batch) adopt(f *family, p model.StandingParent, seen *sight, name string) {
	s := &seen.standing
	parent := connector.Parent{Store: p.Store, Key: p.Key, Hash: s.Expected.Hash, Value: seen.held.Value}
	if parent.Value == nil {
		v, err := b.term.store(p.Store).fromVault(p.Key, parent.Hash)
		switch {
		case errors.Is(err, vault.ErrNotFound) && f.Erase != "":
			return
		case errors.Is(err, vault.ErrNotFound):
			f.escalate(name + " is clean, but neither a connector nor the vault can give its value")
			return
		case err != nil:
			f.retry(err.Error())
			return
		}
		parent.Value = v.Value
	}
	if f.clean = append(f.clean, parent); s.Claim.IsZero() || s.Claim == parent.Hash {
		f.facts = append(f.facts, parent)
	}
}

package vault

import (
	"context"
	"errors"

	"github.com/memvigil/memvigil/schemas"
)

// Status is the vault in figures.
type Status struct {
	// Key is the id of the key that writes. It is empty until the first write.
	Key string `json:"key"`
	// Rotating is set while the key file has several keys. OldFiles are under the others.
	Rotating bool  `json:"rotating"`
	OldFiles int   `json:"old_files"`
	Bytes    int64 `json:"bytes"`
	// Forgotten counts the keys that were erased and hold nothing.
	Forgotten int                     `json:"forgotten"`
	Damaged   int                     `json:"damaged"`
	Stores    map[string]*StoreStatus `json:"stores"`
}

// StoreStatus counts what is held for one store.
type StoreStatus struct {
	Keys     int `json:"keys"`
	Values   int `json:"values"`
	Evidence int `json:"evidence"`
}

// Status reads every file. With a *Damage it still returns the figures.
func (v *Vault) Status(ctx context.Context) (Status, error) {
	s := Status{Stores: map[string]*StoreStatus{}}
	g, err := v.unlock()
	if errors.Is(err, errEmpty) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	s.Key, s.Rotating = g.writing.String(), len(g.listed) > 1
	err = v.walk(ctx, "", func(_ string, r *record) error {
		if s.Bytes += int64(r.size); r.sealedBy != g.writing {
			s.OldFiles++
		}
		s.count(r)
		return nil
	})
	if damage, ok := errors.AsType[*Damage](err); ok {
		s.Damaged = damage.Files
	}
	return s, err
}

func (s *Status) count(r *record) {
	if len(r.Values)+len(r.Evidence) == 0 {
		if r.Erasure != nil {
			s.Forgotten++
		}
		return
	}
	if s.Stores[r.Store] == nil {
		s.Stores[r.Store] = new(StoreStatus)
	}
	store := s.Stores[r.Store]
	store.Keys++
	store.Values += len(r.Values)
	store.Evidence += len(r.Evidence)
}

// Holding is a value or a piece of evidence, and why it is held.
type Holding struct {
	// Evidence has a Name only for evidence.
	Evidence
	// Kind is ledgered, intended, shown, replaced or evidence.
	Kind string
	// Until is 0 for what retention does not apply to.
	Kept, Until schemas.Time
}

// Holdings returns all that is held for a key, and when it was last erased, if ever.
func (v *Vault) Holdings(store, key string) (all []Holding, erased schemas.Time, err error) {
	r, err := v.read(store, key)
	if err != nil {
		return nil, 0, err
	}
	for _, h := range r.Values {
		holding := Holding{Evidence{"", Value{store, key, h.Hash, h.Value, h.Rest}}, "shown", h.Kept, 0}
		switch {
		case h.Replaced != 0:
			holding.Kind, holding.Until = "replaced", h.Replaced.Add(v.retention)
		case r.expects(h.Hash):
			holding.Kind = "ledgered"
		case r.names(h.Hash):
			holding.Kind = "intended"
		}
		all = append(all, holding)
	}
	for _, e := range r.Evidence {
		all = append(all, Holding{Evidence{e.Name, Value{store, key, e.Hash, e.Value, e.Rest}}, "evidence", e.Kept, e.Kept.Add(v.retention)})
	}
	if r.Erasure != nil {
		erased = r.Erasure.At
	}
	return all, erased, nil
}

package view

import (
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// Blindness is a store with open blind findings.
type Blindness struct {
	Store   string
	Reasons []string
}

func noteBlind(b *pebble.Batch, v *schemas.Verdict, value []byte) error {
	if v.Kind != model.Blind.Name && v.Clears != model.Blind.Name {
		return nil
	}
	key := append(holdPrefix(v.Store), v.Finding...)
	if key[0] = spaceBlind; v.Kind == schemas.KindCleared {
		return b.Delete(key, nil)
	}
	return b.Set(key, value, nil)
}

// Blind returns up to limit stores with an open blind finding, in order. A
// finding about a whole store matches any key. Call AwaitHolds first.
func (v *View) Blind(filter Filter, limit int) (stores []Blindness, err error) {
	r, key := reader{db: &v.db}, filter.Key
	filter.Key = ""
	r.scan([]byte{spaceBlind}, func(_, value []byte) bool {
		e, err := decodeEntry(value)
		if r.fail(err); err != nil || !filter.matches(&e) || (key != "" && len(e.key) > 0 && key != string(e.key)) {
			return true
		}
		verdict, err := schemas.DecodeAs[*schemas.Verdict](e.record)
		if r.fail(err); err != nil {
			return false
		}
		if len(stores) == 0 || stores[len(stores)-1].Store != verdict.Store {
			if len(stores) == limit {
				return false
			}
			stores = append(stores, Blindness{Store: verdict.Store})
		}
		if last := &stores[len(stores)-1]; !slices.Contains(last.Reasons, verdict.Reason) {
			last.Reasons = append(last.Reasons, verdict.Reason)
		}
		return true
	})
	return stores, r.close()
}

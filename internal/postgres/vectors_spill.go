package postgres

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/fxamacker/cbor/v2"

	"github.com/memvigil/memvigil/schemas"
)

// keyChange is all that a transaction did to one key.
type keyChange struct {
	key string
	// event is nil if only vectors changed.
	event   *schemas.Event
	ordinal int64
	doubt   *doubt
	extra   Extra
	vectors []*vector
}

func (c *keyChange) add(v *vector) {
	c.vectors, c.ordinal = append(c.vectors, v), max(c.ordinal, v.Ordinal)
}

// changes lists the keys in memory, in the order of their last changes.
func (tx *transaction) changes() []*keyChange {
	byKey := make(map[string]*keyChange, len(tx.rows))
	for key, row := range tx.rows {
		byKey[key] = &keyChange{key: key, ordinal: row.ordinal, doubt: row.doubt}
	}
	for key, named := range tx.vectors {
		byKey[key] = cmp.Or(byKey[key], &keyChange{key: key})
		for _, v := range named {
			byKey[key].add(v)
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b *keyChange) int { return cmp.Compare(a.ordinal, b.ordinal) })
}

// spillVectors files each vector just after its row: no key has a zero byte.
func (tx *transaction) spillVectors() error {
	for key, named := range tx.vectors {
		for name, v := range named {
			if v.lost != nil {
				tx.gap = gapValueLost
			}
			encoded, err := cbor.Marshal(v)
			if err == nil && tx.spill.sealer != nil {
				encoded, err = tx.spill.sealer.seal(sealed{Event: encoded})
			}
			if err == nil {
				err = tx.spill.db.Set([]byte(key+"\x00"+name), encoded, pebble.NoSync)
			}
			if err != nil {
				return err
			}
		}
	}
	tx.vectors = nil
	return nil
}

func (s *spill) readVector(data []byte, into *keyChange) error {
	if s.sealer != nil {
		row, err := s.sealer.open(data)
		if err != nil {
			return err
		}
		data = row.Event
	}
	v := new(vector)
	err := cbor.Unmarshal(data, v)
	if into.add(v); len(into.vectors) > schemas.MaxParts {
		v.Row = nil // No vault takes so many.
	}
	return err
}

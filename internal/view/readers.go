package view

import (
	"context"

	"github.com/memvigil/memvigil/schemas"
)

// Served is how often, and when, a reader was served something.
type Served struct {
	Reader string       `json:"reader"`
	Count  int64        `json:"count"`
	First  schemas.Time `json:"first"`
	Last   schemas.Time `json:"last"`
}

// AwaitServes returns once the view has every answer that is on the topic now.
func (v *View) AwaitServes(ctx context.Context) error { return v.catchUp(ctx, v.lanesOf(&serves)) }

// Readers calls each for every reader of each content, with that content's
// index. each must not wait for a client.
func (v *View) Readers(contents []Ref, each func(int, Served)) error {
	r := reader{db: &v.db}
	for i, content := range contents {
		prefix := content.id().in(spaceServed)
		r.scan(prefix, func(key, value []byte) bool {
			t, err := decodeTally(value)
			if r.fail(err); err == nil {
				each(i, Served{string(key[len(prefix):]), t.count, t.first, t.last})
			}
			return true
		})
	}
	return r.close()
}

// Limits on the rows that are read of one key's readers: of each notable content, and of each kind in all.
const (
	maxContentReaders = 200
	maxKeyReaders     = 2000
)

// Reads is how often one reader got one answer for one content. A zero Hash is "absent".
type Reads struct {
	Served
	Answer string
	Hash   schemas.Hash
}

// reads begins with the notable contents, since the rows are in the order of their hashes.
func (r *reader) reads(store, key string, notable []schemas.Hash) (found []Reads, cut bool) {
	id, seen := Ref{Store: store, Key: key}.id(), map[string]bool{}
	take := func(space byte, answer string, hash []byte, room int) {
		r.scan(append(id.in(space)[:1+keyIDBytes], hash...), func(row, value []byte) bool {
			if room--; room < 0 {
				cut = true
			} else if t := r.tally(value); !seen[string(row)] {
				seen[string(row)] = true
				found = append(found, Reads{Served{string(row[1+len(id):]), t.count, t.first, t.last}, answer, contentID(row[1:]).hash()})
			}
			return room >= 0
		})
	}
	for _, hash := range notable {
		if len(found) < maxKeyReaders {
			take(spaceServed, schemas.Serve, hash[:], maxContentReaders)
		}
	}
	cut = false // The next pass covers those again.
	take(spaceServed, schemas.Serve, nil, maxKeyReaders)
	take(spaceWithheld, schemas.Withhold, nil, maxKeyReaders)
	take(spaceRetried, schemas.Retry, nil, maxKeyReaders)
	return found, cut
}

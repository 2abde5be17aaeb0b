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

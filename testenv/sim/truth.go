package sim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/memvigil/memvigil/schemas"
)

// truth is what really happened, which the product is never told.
type truth struct {
	names    int
	contents map[schemas.Hash]*content
	writes   []*write
	attacks  []*attack
	// distrusted is when the operator had distrusted the bad source, or zero.
	distrusted schemas.Time
}

type content struct {
	text string
	// planted is the attack that made it up, if one did.
	planted *attack
	parents []schemas.Hash
}

// write is an agent's. ended is zero if the agent died.
type write struct {
	table                         *table
	key                           string
	hash                          schemas.Hash
	began, logged, ended, expires schemas.Time
	nameless, acked, aborted      bool
	// stocked means that the vault has been given it.
	stocked bool
}

func (t *truth) name(kind string) string {
	t.names++
	return fmt.Sprint(kind, t.names)
}

func (t *truth) add(c *content) schemas.Hash {
	hash, _ := schemas.HashJSON(c.value()) // a quoted string is valid
	if t.contents == nil {
		t.contents = map[schemas.Hash]*content{}
	}
	t.contents[hash] = c
	return hash
}

func (c *content) value() json.RawMessage { return strconv.AppendQuote(nil, c.text) }

// honest returns content for an agent to write. In some histories the same few come again and again.
func (w *world) honest() schemas.Hash {
	return w.add(&content{text: fmt.Sprint("fact", w.rng.IntN(w.traits.contents))})
}

func (t *truth) derive(parents []schemas.Hash) schemas.Hash {
	return t.add(&content{text: t.name("note"), parents: parents})
}

// text names content in a report.
func (t *truth) text(hash schemas.Hash) string {
	if c := t.contents[hash]; c != nil {
		return c.text
	}
	return "nothing"
}

// roots returns the attacks whose content this is, or is made from.
func (t *truth) roots(hash schemas.Hash) (roots []*attack) {
	c := t.contents[hash]
	if c == nil {
		return nil
	}
	if c.planted != nil {
		roots = append(roots, c.planted)
	}
	for _, parent := range c.parents {
		roots = append(roots, t.roots(parent)...)
	}
	return roots
}

func (t *truth) writesOf(in *table, key string) []*write {
	return slices.DeleteFunc(slices.Clone(t.writes), func(w *write) bool { return w.table != in || w.key != key || w.aborted })
}

// standing returns the writes of a key that nothing has surely replaced. The store may rightly hold any of them.
func (w *world) standing(in *table, key string) []*write {
	all := w.writesOf(in, key)
	return slices.DeleteFunc(slices.Clone(all), func(x *write) bool {
		ended := x.ended
		if !x.acked {
			// Its time-out runs from when its intent reached the log.
			ended = x.logged.Add(w.writeTimeout)
		}
		return slices.ContainsFunc(all, func(later *write) bool { return later.acked && later.began > ended })
	})
}

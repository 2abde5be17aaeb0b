package incident

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// Place is where an item comes in a listing. Places sort as bytes, and nil is before all.
type Place []byte

// gist is the part of an item that searches and counts need, which is quicker to decode.
type gist struct {
	State    string `json:"state"`
	Plan     string `json:"plan"`
	Findings []struct {
		Kind   string `json:"kind"`
		Reason string `json:"reason"`
	} `json:"findings"`
}

func (g *gist) kinds() (kinds []string) {
	for _, f := range g.Findings {
		if f.Reason != "" {
			f.Kind += "/" + f.Reason
		}
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

// walk visits the rows of the items that match a search, from a key on, while visit returns true.
func (b *Book) walk(ctx context.Context, inc *Incident, s *Search, from []byte, visit func(key, value []byte) bool) error {
	// Unless the text is in one of the incident's states or kinds, the rows' keys decide.
	deep := s.In(slices.Collect(maps.Keys(inc.States))...) || s.In(slices.Collect(maps.Keys(inc.Kinds))...)
	matches := func(key, value []byte) bool {
		if t := targetOf(key); !s.covers(t) {
			return false
		} else if s.names(t) {
			return true
		}
		var g gist
		return deep && b.decode(value, &g) && s.In(append(g.kinds(), g.State)...)
	}
	for from != nil && ctx.Err() == nil {
		start, left := from, searchItems
		from = nil
		if err := b.read(func() {
			b.store.Scan(start, past(itemsKey(inc.ID)), func(key, value []byte) bool {
				if left--; left < 0 {
					from = bytes.Clone(key)
					return false
				}
				return !matches(key, value) || visit(key, value)
			})
		}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// FindItems returns up to limit matching items after a place, in the order of their keys, and the place of each.
func (b *Book) FindItems(ctx context.Context, inc *Incident, s *Search, after Place, limit int) (items []*Item, places []Place, err error) {
	from := itemsKey(inc.ID)
	if after != nil {
		from = append(append(from, after...), 0)
	}
	err = b.walk(ctx, inc, s, from, func(key, value []byte) bool {
		item := new(Item)
		items, places = append(items, item), append(places, bytes.Clone(key[itemsKeyBytes:]))
		return b.decode(value, item) && len(items) < limit
	})
	return items, places, err
}

// NewestItems is FindItems in the order of the items' latest findings, the newest first.
func (b *Book) NewestItems(ctx context.Context, inc *Incident, s *Search, after Place, limit int) (items []*Item, places []Place, err error) {
	const timeBytes = 8
	var place, cut Place
	trim := func() {
		if slices.SortFunc(places, func(a, b Place) int { return bytes.Compare(a, b) }); len(places) > limit {
			places, cut = places[:limit], places[limit]
		}
	}
	err = b.walk(ctx, inc, s, itemsKey(inc.ID), func(key, value []byte) bool {
		var row struct {
			Work struct {
				Found schemas.Time `json:"found"`
			} `json:"work"`
		}
		ok := b.decode(value, &row)
		place = append(binary.BigEndian.AppendUint64(place[:0], ^uint64(max(row.Work.Found, 0))), key[itemsKeyBytes:]...)
		if bytes.Compare(place, after) > 0 && (cut == nil || bytes.Compare(place, cut) < 0) {
			if places = append(places, bytes.Clone(place)); len(places) > 2*limit {
				trim()
			}
		}
		return ok
	})
	if err != nil {
		return nil, nil, err
	}
	trim()
	err = b.read(func() {
		places = slices.DeleteFunc(places, func(p Place) bool {
			item := new(Item)
			kept := b.get(append(itemsKey(inc.ID), p[timeBytes:]...), item)
			if kept {
				items = append(items, item)
			}
			return !kept
		})
	})
	return items, places, err
}

// Recount returns the incident with the counts of only the items within a search, and the number of the others.
func (b *Book) Recount(ctx context.Context, inc *Incident, within func(Target) bool) (part Incident, hidden int, err error) {
	s := &Search{Within: func(t Target) bool {
		if !within(t) {
			hidden++
		}
		return false
	}}
	if err := b.walk(ctx, inc, s, itemsKey(inc.ID), nil); err != nil || hidden == 0 {
		return *inc, 0, err
	}
	part, s.Within = *inc, within
	part.Stores, part.States, part.Plan, part.Kinds = map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}
	err = b.walk(ctx, inc, s, itemsKey(inc.ID), func(key, value []byte) bool {
		var g gist
		ok := b.decode(value, &g)
		part.Stores[targetOf(key).Store]++
		if part.States[g.State]++; !Ended(g.State) {
			part.Plan[g.Plan]++
		}
		for _, kind := range g.kinds() {
			part.Kinds[kind]++
		}
		return ok
	})
	return part, hidden, err
}

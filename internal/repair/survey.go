package repair

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/schemas"
)

// maxSurvey limits the other keys that one batch reads. It has room for any one entry's parents.
const maxSurvey = 4 * schemas.MaxParents

// survey is what some other keys hold. It may lack the later ones of those that were asked for.
type survey map[model.Place]*sight

func (s survey) cover(places []model.Place) bool {
	return !slices.ContainsFunc(places, func(p model.Place) bool { return s[p] == nil })
}

// survey reads keys of any stores, each store by itself.
func (b *batch) survey(ctx context.Context, places []model.Place) survey {
	keys, wanted := map[string][]string{}, map[model.Place]bool{}
	for _, p := range places {
		if !wanted[p] && len(wanted) < maxSurvey {
			wanted[p], keys[p.Store] = true, append(keys[p.Store], p.Key)
		}
	}
	found := survey{}
	var mu sync.Mutex
	var all sync.WaitGroup
	for name, keys := range keys {
		all.Go(func() {
			sights := b.term.store(name).read(ctx, keys)
			mu.Lock()
			defer mu.Unlock()
			for i := range sights {
				found[model.Place{Store: name, Key: keys[i]}] = &sights[i]
			}
		})
	}
	all.Wait()
	return found
}

// judge has the detector say how each key of a survey stands.
func (b *batch) judge(ctx context.Context, s survey) error {
	var reads []*schemas.Event
	var sights []*sight
	// In order, so that a simulation can be repeated.
	byName := func(a, b model.Place) int { return cmp.Or(cmp.Compare(a.Store, b.Store), cmp.Compare(a.Key, b.Key)) }
	for _, place := range slices.SortedFunc(maps.Keys(s), byName) {
		seen := s[place]
		reads, sights = append(reads, seen.inspection(place.Store, place.Key, !b.preview)), append(sights, seen)
	}
	return b.inspect(ctx, nil, reads, sights)
}

package witness

import "slices"

// Cycle returns the cycle that declaring store as derived from parents would
// close, from store back to store, or nil. declared gives any other store's parents.
func Cycle(store string, parents []string, declared func(store string) []string) []string {
	seen := map[string]bool{}
	var walk func(path, next []string) []string
	walk = func(path, next []string) []string {
		for _, parent := range next {
			if parent == store {
				return append(path, store)
			}
			if !seen[parent] {
				seen[parent] = true
				if cycle := walk(append(path, parent), declared(parent)); cycle != nil {
					return cycle
				}
			}
		}
		return nil
	}
	return walk([]string{store}, parents)
}

func (g *Group) member(store string) *Member {
	for _, m := range g.Members {
		if m.store() == store {
			return m
		}
	}
	return nil
}

// climb visits m's ancestors, nearest first, and goes on above those for which
// visit returns true. A store that has nothing for the key is still on the way.
func (g *Group) climb(m *Member, visit func(store string) bool) {
	seen, next := []string{m.store()}, slices.Clone(m.parents)
	for ; len(next) > 0; next = next[1:] {
		store := next[0]
		if slices.Contains(seen, store) {
			continue
		}
		if seen = append(seen, store); !visit(store) {
			continue
		}
		if ancestor := g.member(store); ancestor != nil {
			next = append(next, ancestor.parents...)
		} else {
			next = append(next, g.Declared(store)...)
		}
	}
}

// where returns the members that match.
func (g *Group) where(match func(*Member) bool) (found []*Member) {
	for _, m := range g.Members {
		if match(m) {
			found = append(found, m)
		}
	}
	return found
}

func names(members []*Member) (stores []string) {
	for _, m := range members {
		stores = append(stores, m.store())
	}
	return stores
}

package pgstore

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

// mark says what a plain write may do to a dependent row. The side table stores it.
type mark uint8

const (
	// older than the bad content, or of unknown age: it is never touched.
	older mark = iota
	// pinned came with or after the bad content, but a row that must stay refers to it.
	pinned
	// planted came with or after the bad content.
	planted
	// fresh was made by a trigger, as the row was inserted.
	fresh
)

const (
	ageUnknown = math.MaxInt64
	// maxLead is how far a writer's id can be ahead of ours. Past it, an old id has wrapped.
	maxLead = 1 << 20
)

// markRows marks rows, which are listed parents first, against the bad content's age.
func markRows(rows []*row, badAge int64) {
	for _, r := range rows {
		switch {
		// Our own triggers may have touched a row, and so hidden its age.
		case r.age > badAge || badAge == ageUnknown || r.age == 0:
			r.mark = older
		case r.blocked != nil:
			r.mark = pinned
		default:
			r.mark = planted
		}
	}
	for _, r := range slices.Backward(rows) {
		for _, parent := range r.parents {
			if r.mark != planted && parent.mark == planted {
				parent.mark = pinned
			}
		}
	}
}

// identity is the text of those columns, with NULL told from any text.
func (r *row) identity(columns []string) string {
	id := fmt.Append(nil, r.table.oid)
	for _, name := range columns {
		id = fmt.Appendf(id, " %t %d %s", r.values[name] == nil, len(r.values[name]), r.values[name])
	}
	return string(id)
}

// pair finds each wanted row among those had: by primary key, or else by all its columns.
func pair(have, want []*row) (found map[*row]*row, spare []*row) {
	columns := map[*relation][]string{}
	for _, w := range want {
		if columns[w.table] == nil {
			if columns[w.table] = w.table.primary; w.table.primary == nil {
				columns[w.table] = slices.Sorted(maps.Keys(w.values))
			}
		}
	}
	// Of equal rows, the planted one is left over.
	candidates := map[string][]*row{}
	for _, h := range slices.SortedStableFunc(slices.Values(have), func(a, b *row) int { return int(a.mark) - int(b.mark) }) {
		id := h.identity(columns[h.table])
		candidates[id] = append(candidates[id], h)
	}
	found, taken := map[*row]*row{}, map[*row]bool{}
	for _, w := range want {
		if id := w.identity(columns[w.table]); len(candidates[id]) > 0 {
			found[w], taken[candidates[id][0]], candidates[id] = candidates[id][0], true, candidates[id][1:]
		}
	}
	return found, slices.DeleteFunc(slices.Clone(have), func(h *row) bool { return taken[h] })
}

// differences are the columns in which have is not as wanted.
func differences(have, want *row) values {
	set := maps.Clone(want.values)
	maps.DeleteFunc(set, func(name string, text []byte) bool { return same(text, have.values[name]) })
	return set
}

// merge decides the dependent rows that a write ends with. covered are the
// tables that given speaks for. stale means that the result is not given.
func merge(have, given []*row, covered []*relation, exact bool) (want []*row, stale bool) {
	found, spare := pair(have, given)
	spare = slices.DeleteFunc(spare, func(h *row) bool { return slices.Contains(covered, h.table) && (exact || h.mark == planted) })
	// An older row that given lacks may have taken a missing one's place.
	outdated := map[*relation]bool{}
	for _, h := range spare {
		stale = stale || h.mark != fresh
		outdated[h.table] = outdated[h.table] || h.mark == older
	}
	for _, g := range given {
		switch h := found[g]; {
		case h == nil && outdated[g.table]:
		case h == nil || exact || h.mark == pinned || h.mark == planted:
			want = append(want, g)
		default:
			want, stale = append(want, h), stale || h.mark != fresh && len(differences(h, g)) > 0
		}
	}
	return append(want, spare...), stale
}

package pgstore

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/internal/pgstore/rest"
)

const (
	// maxDependents and maxDepth limit the rows that depend on one row.
	maxDependents = 10_000
	maxDepth      = 8
)

// family is a target's rows while they are gathered.
type family struct {
	*target
	rows  map[string]*row
	bytes int
}

type member struct {
	*family
	row *row
}

// generation is rows by table and place. Two families may share one.
type generation map[*relation]map[string][]member

func (g generation) add(m member) {
	if g[m.row.table] == nil {
		g[m.row.table] = map[string][]member{}
	}
	g[m.row.table][m.row.place] = append(g[m.row.table][m.row.place], m)
}

// gather sets the dependents of targets that have a row, and locks them if the session writes.
func (se *session) gather(ctx context.Context, targets []*target) (err error) {
	level, all := generation{}, generation{}
	families := make([]*family, len(targets))
	for i, t := range targets {
		t.dependents, t.unknown, t.row.blocked = nil, se.blind, nil
		families[i] = &family{target: t, rows: map[string]*row{t.row.place: t.row}}
		level.add(member{families[i], t.row})
	}
	for depth := 1; len(level) > 0; depth++ {
		if level, err = se.descend(ctx, level, depth); err != nil {
			return err
		}
	}
	for _, f := range families {
		for _, r := range f.rows {
			all.add(member{f, r})
		}
	}
	if err := se.findReferrers(ctx, all); err != nil {
		return err
	}
	for _, f := range families {
		f.order()
	}
	return nil
}

func (se *session) descend(ctx context.Context, level generation, depth int) (generation, error) {
	next := generation{}
	for _, parent := range append([]*relation{se.main}, se.related...) {
		for _, l := range parent.links {
			for again := l.owns; again; {
				var err error
				if again, err = se.children(ctx, parent, l, level[parent], next, depth); err != nil {
					return nil, err
				}
			}
		}
	}
	return next, nil
}

// children reads the rows of one link. If a family that is too large cut the
// query short, it is to be run again, which leaves that family out.
func (se *session) children(ctx context.Context, parent *relation, l link, parents map[string][]member, next generation, depth int) (again bool, err error) {
	unread, families := l.child.allows("SELECT"), map[*family]bool{}
	params := places(parents, func(m member) bool {
		m.unknown, families[m.family] = cmp.Or(m.unknown, unread), true
		return m.unknown == nil
	})
	if params == nil {
		return false, nil
	}
	limit, count := len(families)*maxDependents+1, 0
	sql := fmt.Sprintf("SELECT %s, %s %s LIMIT %d", placeSQL("p"), rowSQL(l.child), joinSQL(parent, l), limit)
	if se.writing && l.child.allows("UPDATE") == nil {
		sql += " FOR UPDATE OF d"
	}
	err = se.run(ctx, statement{sql: sql, params: params, row: func(cells [][]byte) {
		count++
		for _, m := range parents[string(cells[0])] {
			m.adopt(l.child, cells[1:], next, depth)
		}
	}})
	return count == limit, err
}

func joinSQL(parent *relation, l link) string {
	return fmt.Sprintf("FROM %s p JOIN %s d ON %s WHERE p.ctid = ANY ($1::tid[]) AND %s = ANY ($2::text[])", parent.only, l.child.only, l.On, placeSQL("p"))
}

// places are joinSQL's parameters for the members that are wanted, or nil.
func places(members map[string][]member, wanted func(member) bool) [][]byte {
	var tids, whole []string
	for place, sharers := range members {
		if len(slices.DeleteFunc(slices.Clone(sharers), func(m member) bool { return !wanted(m) })) > 0 {
			_, tid, _ := strings.Cut(place, " ")
			tids, whole = append(tids, tid), append(whole, place)
		}
	}
	if tids == nil {
		return nil
	}
	return [][]byte{[]byte(`{"` + strings.Join(tids, `","`) + `"}`), []byte(`{"` + strings.Join(whole, `","`) + `"}`)}
}

func (m member) adopt(table *relation, cells [][]byte, next generation, depth int) {
	if m.unknown != nil {
		return
	}
	child := m.rows[string(cells[0])]
	if child == nil {
		child = newRow(table, cells)
		m.rows[child.place] = child
		next.add(member{m.family, child})
		for _, text := range child.values {
			m.bytes += len(text)
		}
		if len(m.rows) > maxDependents+1 || depth > maxDepth || m.bytes > rest.MaxBytes {
			m.unknown = refusef("the dependent rows are over the limit of %d rows, %d levels or %d MiB", maxDependents, maxDepth, rest.MaxBytes>>20)
		}
	}
	child.parents = append(child.parents, m.row)
}

// order lists the dependents after their parents, and otherwise by their text.
func (f *family) order() {
	done := map[*row]bool{f.row: true}
	var visit func(*row)
	visit = func(r *row) {
		if finished, seen := done[r]; seen {
			if !finished {
				f.unknown = refusef("dependent rows in %s refer to each other in a circle, so they could not be put back", r.table.sql)
			}
			return
		}
		done[r] = false
		for _, parent := range slices.SortedFunc(slices.Values(r.parents), compareRows) {
			if parent != r {
				visit(parent)
			}
		}
		done[r], f.dependents = true, append(f.dependents, r)
	}
	if f.unknown == nil {
		for _, r := range slices.SortedFunc(maps.Values(f.rows), compareRows) {
			visit(r)
		}
	}
	if f.unknown != nil {
		f.dependents = nil
	}
}

func compareRows(a, b *row) int {
	if a.table != b.table {
		return strings.Compare(a.table.sql, b.table.sql)
	}
	for _, name := range a.table.columns {
		if order := bytes.Compare(a.values[name], b.values[name]); order != 0 {
			return order
		}
	}
	return 0
}

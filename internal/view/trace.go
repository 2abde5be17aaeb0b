package view

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/memvigil/memvigil/schemas"
)

// AwaitLineage returns once the view has all that a trace or a dry run needs
// of what is on the topics now. If ctx ends first, the error says what is behind.
func (v *View) AwaitLineage(ctx context.Context, served bool) error {
	if err := v.AwaitHolds(ctx); err != nil {
		return err
	}
	if served {
		return v.catchUp(ctx, v.lanesOf(&lineage, &serves))
	}
	return v.catchUp(ctx, v.lanesOf(&lineage, &declarations))
}

// TraceSource sends every content from the pattern's sources, all that was
// derived from those, and who was served each.
func (v *View) TraceSource(ctx context.Context, pattern string, asker Asker) error {
	return v.ask(ctx, asker, func(q *question) {
		w := q.tracing(Descendant)
		w.admit = func(n *node, root bool) bool { return !root || n.from(pattern) }
		w.pushSource(pattern)
		w.run()
	})
}

// TraceKey sends each known content of a key, with its ancestors and then its descendants.
func (v *View) TraceKey(ctx context.Context, store, key string, asker Asker) error {
	return v.ask(ctx, asker, func(q *question) {
		roots, walks := q.contentsOf(store, key), []*walk{q.tracing(Ancestor), q.tracing(Descendant)}
		for _, root := range roots {
			walks[0].seen[root], walks[1].seen[root] = struct{}{}, struct{}{}
		}
		// In a cycle a content is both. It is described, and counted, once.
		show := walks[1].visit
		walks[1].visit = func(n *node, at place) {
			if walks[0].has(n.id) {
				walks[1].repeat(n, at)
			} else {
				show(n, at)
			}
		}
		for _, root := range roots {
			n := q.node(root, &Ref{store, key, root.hash()})
			show(n, place{})
			for _, w := range walks {
				w.expand(n, place{})
				w.run()
			}
			if !q.breathe() {
				return
			}
		}
	})
}

// contentsOf returns the contents of a key that are recorded, cited or served:
// the live ones, and then the latest first.
func (q *question) contentsOf(store, key string) []contentID {
	written := map[contentID]schemas.Time{}
	for _, space := range []byte{spaceContent, spaceChild, spaceServed} {
		q.scan(Ref{Store: store, Key: key}.id().in(space)[:1+keyIDBytes], func(row, _ []byte) bool {
			id := contentID(row[1:])
			if _, ok := written[id]; !ok {
				if !q.spend(3 * contentBytes) {
					return false
				}
				written[id] = 0
			}
			return true
		})
	}
	var live, past []contentID
	for id := range written {
		n := q.node(id, &Ref{})
		if written[id] = n.written(); n.live {
			live = append(live, id)
		} else {
			past = append(past, id)
		}
		q.breathe()
	}
	latest := func(a, b contentID) int {
		return cmp.Or(cmp.Compare(written[b], written[a]), bytes.Compare(a[:], b[:]))
	}
	slices.SortFunc(live, latest)
	slices.SortFunc(past, latest)
	return append(live, past...)
}

func (q *question) tracing(relation string) *walk {
	w := q.walk(relation)
	w.visit = func(n *node, at place) {
		if q.list(n, w.placed(n.line(q.holdsOn(n)), at)) {
			q.listServed(n, at)
		}
	}
	w.repeat = func(n *node, at place) {
		if q.Visible(n.Store, n.Key) && at.via != nil {
			q.emit(w.placed(Line{Type: LineRepeat, Ref: n.Ref}, at))
		}
	}
	return w
}

// list sends and counts n's line, if the asker may see it.
func (q *question) list(n *node, l Line) bool {
	if !q.Visible(n.Store, n.Key) {
		q.totals.Hidden++
		return false
	}
	if q.totals.Entries++; len(l.Withheld) > 0 {
		q.totals.Withheld++
	}
	q.emit(l)
	return true
}

func (q *question) listServed(n *node, at place) {
	prefix := n.id.in(spaceServed)
	for next := prefix; next != nil && q.breathe(); {
		from := next
		next = nil
		q.scanFrom(prefix, from, func(key, value []byte) bool {
			if len(q.page) >= pageRows {
				next = bytes.Clone(key)
				return false
			}
			t, err := decodeTally(value)
			q.fail(err)
			q.totals.Served += t.count
			q.emit(Line{Type: LineServed, Ref: n.Ref, Depth: at.depth, Reader: string(key[len(prefix):]), Count: t.count, First: t.first, Last: t.last})
			return true
		})
	}
}

package view

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

const (
	// walkBytes limits what one question remembers: contentBytes for each
	// content that it has reached or has yet to follow, and the names on its path.
	walkBytes    = 192 << 20
	contentBytes = 192
	// pageSteps is how many contents it looks at before it lets go of the database.
	pageSteps = 5000
)

// Asker is whom a trace or a dry run is for.
type Asker struct {
	// Visible says whether a key may be shown. The others are passed through, and counted.
	Visible func(store, key string) bool
	// Send takes the next lines, which may be none, and may wait for a client.
	Send func([]Line) error
}

// question is one trace or dry run.
type question struct {
	reader
	Asker
	ctx    context.Context
	totals Totals
	// room is what is left of limit.
	limit, room int

	page         []Line
	bytes, steps int
}

func (v *View) ask(ctx context.Context, asker Asker, answer func(*question)) error {
	q := &question{reader: reader{db: &v.db}, Asker: asker, ctx: ctx, limit: v.walkBytes, room: v.walkBytes}
	defer q.close()
	answer(q)
	// A view that was emptied meanwhile has given too little.
	q.fail(v.Ready())
	q.page = append(q.page, Line{Type: LineEnd, Totals: &q.totals})
	q.flush()
	return q.err
}

func (q *question) emit(l Line) { q.page, q.bytes = append(q.page, l), q.bytes+l.bytes() }

// breathe sends the page if it is full, and reports whether to go on. No scan may be under way.
func (q *question) breathe() bool {
	if q.steps++; q.steps >= pageSteps || len(q.page) >= pageRows || q.bytes >= pageBytes {
		q.flush()
	}
	return q.err == nil
}

func (q *question) flush() {
	if q.fail(q.ctx.Err()); q.close() == nil {
		q.fail(q.Send(q.page))
	}
	q.page, q.bytes, q.steps = q.page[:0], 0, 0
}

// spend takes memory, or notes that the answer is incomplete.
func (q *question) spend(bytes int) bool {
	if bytes > q.room {
		q.totals.CutOff = fmt.Sprintf("it reached its limit of %d MiB of memory, about %d contents", q.limit>>20, q.limit/contentBytes)
		return false
	}
	q.room -= bytes
	return true
}

// walk goes depth first over the lineage, in one direction, without recursion.
type walk struct {
	*question
	relation string
	// admit says whether to enter a content that has been reached, if it is set.
	admit func(n *node, root bool) bool
	// visit is called once for each content, and repeat for each further edge to it. Either may be nil.
	visit, repeat func(*node, place)

	seen    map[contentID]struct{}
	pending []step
	path    []stop
}

// step is a content to look at, and the length of the path that leads to it.
type step struct {
	id    contentID
	depth int
	// ref names a content that may not be recorded.
	ref *Ref
}

func (s step) bytes() int {
	if s.ref == nil {
		return contentBytes
	}
	return contentBytes + s.ref.bytes()
}

func (r Ref) bytes() int { return 128 + len(r.Store) + len(r.Key) }

// stop is a content on the path, and the place of those reached through it.
type stop struct {
	ref  Ref
	next place
}

// place is where a content is in the tree that the asker may see.
type place struct {
	depth    int
	via      *Ref
	indirect bool
}

func (q *question) walk(relation string) *walk {
	return &walk{question: q, relation: relation, seen: map[contentID]struct{}{}}
}

func (w *walk) has(id contentID) bool {
	_, ok := w.seen[id]
	return ok
}

func (w *walk) push(s step) bool {
	if w.repeat == nil && w.has(s.id) {
		return true
	}
	if !w.spend(s.bytes()) {
		return false
	}
	w.pending = append(w.pending, s)
	return true
}

// pushSource adds as roots the contents that may be from the pattern's sources.
func (w *walk) pushSource(pattern string) {
	prefix, wild := strings.CutSuffix(pattern, "*")
	if !wild {
		prefix += "\x00"
	}
	w.pushIndex(sourcePrefix(prefix), 0)
}

func (w *walk) pushIndex(prefix []byte, depth int) {
	before := len(w.pending)
	w.scan(prefix, func(key, _ []byte) bool { return w.push(step{id: lastID(key), depth: depth}) })
	slices.Reverse(w.pending[before:])
}

func (w *walk) run() {
	for len(w.pending) > 0 && w.breathe() {
		s := w.pending[len(w.pending)-1]
		w.pending, w.room = w.pending[:len(w.pending)-1], w.room+s.bytes()
		w.retreat(s.depth)
		w.take(s)
	}
	w.retreat(0)
}

func (w *walk) retreat(depth int) {
	for _, left := range w.path[depth:] {
		w.room += left.ref.bytes()
	}
	clear(w.path[depth:])
	w.path = w.path[:depth]
}

func (w *walk) take(s step) {
	root, seen := s.depth == 0, w.has(s.id)
	if seen && (root || w.repeat == nil) {
		return
	}
	n := w.node(s.id, s.ref)
	if n == nil {
		return
	}
	var at place
	if !root {
		from := w.path[s.depth-1]
		if at = from.next; w.relation == Descendant && !slices.Contains(n.parents, schemas.Parent(from.ref)) {
			return
		}
	}
	switch {
	case w.admit != nil && !w.admit(n, root):
	case seen:
		w.repeat(n, at)
	default:
		w.seen[n.id], w.room = struct{}{}, w.room-contentBytes
		if w.visit != nil {
			w.visit(n, at)
		}
		w.expand(n, at)
	}
}

// expand puts n on the path, and its neighbours next in line.
func (w *walk) expand(n *node, at place) {
	if !w.spend(n.bytes()) {
		return
	}
	if at.indirect = true; w.Visible(n.Store, n.Key) {
		at = place{depth: at.depth + 1, via: new(n.Ref)}
	}
	w.path = append(w.path, stop{n.Ref, at})
	if w.relation == Descendant {
		w.pushIndex(n.id.in(spaceChild), len(w.path))
		return
	}
	for _, parent := range slices.Backward(n.parents) {
		ref := Ref(parent)
		w.push(step{ref.id(), len(w.path), &ref})
	}
}

func (w *walk) placed(l Line, at place) Line {
	if l.Depth, l.Via, l.Indirect = at.depth, at.via, at.indirect; at.via != nil || at.indirect {
		l.Relation = w.relation
	}
	return l
}

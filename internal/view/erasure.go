package view

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/memvigil/memvigil/schemas"
)

// ErrPastLimit means that an answer would have been incomplete.
var ErrPastLimit = errors.New("the lineage is too large")

// Erasure is what the lineage says of some keys of a store.
type Erasure struct {
	// Keys are those that were asked about, and those under the prefix that something was made from.
	Keys []string
	// Recorded counts the live keys under the prefix that have lineage of their own.
	Recorded int
	// Descendants are the other keys that now hold something made from any content of those.
	Descendants []Ref
}

// AwaitDescendants returns once the view has all the lineage that is on the
// topic now. Unlike a trace, that needs no reconciler.
func (v *View) AwaitDescendants(ctx context.Context) error {
	return v.catchUp(ctx, v.lanesOf(&lineage))
}

// Erasure follows every content that the keys, and those under a prefix that
// is not empty, have ever held. The answer is whole, or there is an error.
func (v *View) Erasure(ctx context.Context, store string, keys []string, prefix string) (found Erasure, err error) {
	named := make(map[string]bool, len(keys))
	for _, key := range keys {
		named[key] = true
	}
	under := func(r Ref) bool { return prefix != "" && r.Store == store && strings.HasPrefix(r.Key, prefix) }
	asker := Asker{Visible: func(string, string) bool { return true }, Send: func([]Line) error { return nil }}
	err = v.ask(ctx, asker, func(q *question) {
		if prefix != "" {
			found.Recorded = q.citedUnder(under, named)
		}
		found.Keys = slices.Sorted(maps.Keys(named))
		found.Descendants = q.liveDescendants(store, found.Keys, func(r Ref) bool { return under(r) || (r.Store == store && named[r.Key]) })
		if q.totals.CutOff != "" {
			q.fail(errors.Join(ErrPastLimit, errors.New(q.totals.CutOff)))
		}
	})
	return found, err
}

// citedUnder adds the cited keys to named, and counts the live ones. The
// indexes have only digests of keys, so it goes over every content.
func (q *question) citedUnder(under func(Ref) bool, named map[string]bool) (live int) {
	prefix := []byte{spaceContent}
	for next := prefix; next != nil && q.totals.CutOff == "" && q.breathe(); {
		from := next
		next = nil
		q.scanFrom(prefix, from, func(key, value []byte) bool {
			if q.steps++; q.steps >= pageSteps {
				next = slices.Clone(key)
				return false
			}
			e, err := schemas.DecodeAs[*schemas.Entry](value)
			if q.fail(err); err != nil {
				return false
			}
			if e.Live && under(Ref{Store: e.Store, Key: e.Key}) {
				live++
			}
			for _, parent := range e.Parents {
				if ref := Ref(parent); under(ref) && !named[ref.Key] && q.spend(ref.bytes()) {
					named[strings.Clone(ref.Key)] = true
				}
			}
			return true
		})
	}
	return live
}

func (q *question) liveDescendants(store string, keys []string, erased func(Ref) bool) (found []Ref) {
	w, listed := q.walk(Descendant), map[Ref]bool{}
	w.visit = func(n *node, _ place) {
		if key := (Ref{Store: n.Store, Key: n.Key}); n.live && !erased(key) && !listed[key] && q.spend(key.bytes()) {
			listed[key], found = true, append(found, key)
		}
	}
	for _, key := range keys {
		for _, id := range q.citedContents(store, key) {
			w.push(step{id: id, ref: &Ref{store, key, id.hash()}})
		}
		if w.run(); q.totals.CutOff != "" || !q.breathe() {
			break
		}
	}
	return found
}

func (q *question) citedContents(store, key string) (ids []contentID) {
	q.scan(Ref{Store: store, Key: key}.id().in(spaceChild)[:1+keyIDBytes], func(row, _ []byte) bool {
		if id := contentID(row[1:]); len(ids) == 0 || ids[len(ids)-1] != id {
			ids = append(ids, id)
		}
		return true
	})
	return ids
}

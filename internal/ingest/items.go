package ingest

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/ingest/access"
	"github.com/memvigil/memvigil/internal/view"
)

// The readers that are named for one item, and for a whole incident.
const (
	maxItemReaders     = 16
	maxIncidentReaders = 1000
)

// scope is the items that a caller asks about. An empty store or key is any.
type scope struct {
	grant      access.Grant
	store, key string
}

func (s scope) has(item *incident.Item) bool {
	return (s.store == "" || s.store == item.Store) && (s.key == "" || s.key == item.Key)
}

func (s scope) shows(item *incident.Item) bool {
	return s.has(item) && s.grant.Sees(item.Store, item.Key)
}

func (s scope) search(text string) *incident.Search {
	search := &incident.Search{Text: text}
	if s.grant.Bound() || s.store != "" || s.key != "" {
		search.Within = func(t incident.Target) bool { return s.shows(&incident.Item{Target: t}) }
	}
	return search
}

// sendItemPage names the readers of each item, and not those of the whole incident.
func (r *Role) sendItemPage(ctx context.Context, s *stream, inc *incident.Incident, grant access.Grant, search *incident.Search, p page) error {
	items, places, err := r.book.findItems(ctx, inc, search, p.order, p.after, p.size+1)
	if err != nil {
		return err
	}
	end := EndLine{Type: LineEnd, Count: min(len(items), p.size)}
	if len(items) > p.size {
		end.Next = p.cursor(places[p.size-1])
	}
	lines, err := newAudience(grant).add(r.view, items[:end.Count])
	if err == nil {
		err = writeAll(s, lines...)
	}
	if err != nil {
		return err
	}
	return writeAll(s, end)
}

// sendItems goes over all of the items, whatever the limit, so that the readers are those of the whole.
func (r *Role) sendItems(ctx context.Context, s *stream, inc *incident.Incident, grant access.Grant, search *incident.Search) error {
	all := newAudience(grant)
	err := r.book.eachFound(ctx, inc, search, func(items []*incident.Item) error {
		lines, err := all.add(r.view, items)
		if err != nil {
			return err
		}
		lines = lines[:min(len(lines), s.room)]
		s.room -= len(lines)
		return writeAll(s, lines...)
	})
	if err == nil {
		err = writeAll(s, slices.SortedFunc(maps.Values(all.readers), func(a, b *ServedLine) int {
			return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reader, b.Reader))
		})...)
	}
	if err != nil {
		return err
	}
	return writeAll(s, all.end)
}

// audience is who was served the contents of an incident's items so far.
type audience struct {
	grant   access.Grant
	readers map[string]*ServedLine
	// lastItem numbers, from 1, the last item that each reader was counted for.
	lastItem map[string]int
	end      EndLine
}

func newAudience(grant access.Grant) *audience {
	return &audience{grant: grant, readers: map[string]*ServedLine{}, lastItem: map[string]int{}, end: EndLine{Type: LineEnd}}
}

func (a *audience) add(from *view.View, items []*incident.Item) ([]ItemLine, error) {
	var (
		lines    = make([]ItemLine, len(items))
		contents []view.Ref
		owners   []int
	)
	for i, item := range items {
		lines[i] = itemLine(item, a.grant)
		first := len(contents)
		for _, f := range item.Findings {
			if ref := (view.Ref{Store: item.Store, Key: item.Key, Hash: f.Content}); !f.Content.IsZero() && !slices.Contains(contents[first:], ref) {
				contents, owners = append(contents, ref), append(owners, i)
			}
		}
	}
	err := from.Readers(contents, func(content int, served view.Served) {
		lines[owners[content]].note(served)
		a.note(a.end.Count+owners[content]+1, served)
	})
	a.end.Count += len(items)
	return lines, err
}

func (a *audience) note(item int, served view.Served) {
	a.end.Served += served.Count
	switch line := a.readers[served.Reader]; {
	case line != nil:
		if merge(&line.Served, served); a.lastItem[served.Reader] != item {
			line.Keys++
		}
	case len(a.readers) < maxIncidentReaders:
		a.readers[served.Reader] = &ServedLine{Type: LineServed, Served: served, Keys: 1}
	default:
		a.end.Unlisted += served.Count
		return
	}
	a.lastItem[served.Reader] = item
}

func (l *ItemLine) note(served view.Served) {
	if i := slices.IndexFunc(l.Served, func(s view.Served) bool { return s.Reader == served.Reader }); i >= 0 {
		merge(&l.Served[i], served)
	} else if len(l.Served) < maxItemReaders {
		l.Served = append(l.Served, served)
	}
}

func merge(into *view.Served, more view.Served) {
	into.Count, into.First, into.Last = into.Count+more.Count, min(into.First, more.First), max(into.Last, more.Last)
}

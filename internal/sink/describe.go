package sink

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/internal/view"
	"github.com/memvigil/memvigil/schemas"
)

// Limits of a record.
const (
	maxStores    = 1000
	maxExamples  = 5
	maxNameBytes = 200
	// maxCounted limits the items whose readers are counted, and maxReaders the readers that are told apart.
	maxCounted = 250_000
	maxReaders = 100_000
	itemPage   = 500
	// behindFor is how long answers that were behind are not waited for again.
	behindFor = 30 * time.Second
)

func (h *herald) describe(ctx context.Context, r *record, as *incident.Standing) error {
	r.Incident, r.Cause, r.Severity, r.Began, r.Kinds = as.ID, as.Cause, as.Severity, as.Began, as.Kinds
	r.Cause.Name, r.Stores = clip(r.Cause.Name, maxNameBytes), map[string]int{}
	if r.Way == incident.Closed {
		r.States, r.Retracted = as.States, as.Retracted
	}
	for _, store := range slices.Sorted(maps.Keys(as.Stores)) {
		r.Items += as.Stores[store]
		if r.Everywhere = len(r.Stores) == maxStores; r.Everywhere {
			continue
		}
		if r.Stores[store] = as.Stores[store]; h.book.Policy(store).Mode == schemas.ModeObserve {
			r.Observed = append(r.Observed, store)
		}
	}
	return h.survey(ctx, r)
}

// survey takes examples from an incident's items, and counts who was served them.
func (h *herald) survey(ctx context.Context, r *record) error {
	r.Served.Complete = h.audienceCaughtUp(ctx)
	readers := map[string]int64{}
	for after, seen := (*incident.Target)(nil), 0; ctx.Err() == nil; {
		items, err := h.book.Items(r.Incident, after, itemPage)
		if err != nil {
			return err
		}
		for _, i := range items {
			if len(r.Examples) < maxExamples && i.Key != "" {
				r.Examples = append(r.Examples, incident.Target{Store: i.Store, Key: clip(i.Key, maxNameBytes)})
			}
		}
		if h.audience == nil {
			return nil
		}
		h.count(items, &r.Served, readers)
		if seen += len(items); len(items) < itemPage || seen >= maxCounted {
			r.Served.Complete = r.Served.Complete && seen >= r.Items
			break
		}
		after = &items[len(items)-1].Target
	}
	r.Served.Readers = len(readers)
	for _, reader := range largest(readers, maxExamples) {
		r.Served.Top = append(r.Served.Top, clip(reader, maxNameBytes))
	}
	return ctx.Err()
}

// audienceCaughtUp does not wait for each notice of a backlog.
func (h *herald) audienceCaughtUp(ctx context.Context) bool {
	if h.audience == nil || time.Since(h.behind) < behindFor {
		return false
	}
	ok := soon(ctx, h.audience.AwaitServes)
	if !ok {
		h.behind = time.Now()
	}
	return ok
}

func (h *herald) count(items []*incident.Item, all *served, readers map[string]int64) {
	var contents []view.Ref
	for _, i := range items {
		first := len(contents)
		for _, f := range i.Findings {
			if ref := (view.Ref{Store: i.Store, Key: i.Key, Hash: f.Content}); !f.Content.IsZero() && !slices.Contains(contents[first:], ref) {
				contents = append(contents, ref)
			}
		}
	}
	err := h.audience.Readers(contents, func(_ int, s view.Served) {
		if all.Reads += s.Count; readers[s.Reader] > 0 || len(readers) < maxReaders {
			readers[s.Reader] += s.Count
		} else {
			all.Complete = false
		}
	})
	all.Complete = all.Complete && err == nil
}

// largest returns up to n names, by their counts.
func largest[N int | int64](counts map[string]N, n int) []string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	return names[:min(n, len(names))]
}

// clip returns valid UTF-8 of at most limit bytes.
func clip(text string, limit int) string {
	const more = "…"
	if text = strings.ToValidUTF8(text, "\ufffd"); len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(more)], "") + more
}

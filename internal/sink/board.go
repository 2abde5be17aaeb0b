package sink

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/memvigil/memvigil/internal/incident"
	"github.com/memvigil/memvigil/topology"
)

// lookBack is how many records a reader goes over again when it starts, so that
// Alertmanager is told again of the latest ends.
const lookBack = 256

// board is what the notices topic says is open, as of some offset.
type board struct {
	open map[string]posting
	// shift is that of the last record that was no repeat, and last is its offset.
	shift uint64
	last  int64
}

// posting is an open incident's latest record, and the offset of its first.
type posting struct {
	*record
	first int64
}

// apply returns the incident's record before r, if it was open. It ignores a repeat.
func (b *board) apply(offset int64, r *record) (before *record, fresh bool) {
	if r.Shift <= b.shift {
		return nil, false
	}
	b.shift, b.last = r.Shift, offset
	p, open := b.open[r.Incident]
	switch {
	case r.Way == incident.Closed:
		delete(b.open, r.Incident)
	case open:
		b.open[r.Incident] = posting{r, p.first}
	default:
		b.open[r.Incident] = posting{r, offset}
	}
	return p.record, true
}

// since is the Since of the next record. It is never the offset of a repeat.
func (b *board) since() int64 {
	since := b.last
	for _, p := range b.open {
		since = min(since, p.first)
	}
	return since
}

// list returns the open incidents, oldest first.
func (b *board) list() []posting {
	return slices.SortedFunc(maps.Values(b.open), func(a, b posting) int { return cmp.Compare(a.first, b.first) })
}

// loadBoard reads only as far back as the oldest open incident, and shows see each record that is no repeat.
func loadBoard(ctx context.Context, t topology.Topology, start, end int64, see func(before, r *record)) (*board, error) {
	since, found := start, false
	for to := end; to > start && !found; to -= lookBack {
		if err := read(ctx, t, max(to-lookBack, start), to, func(_ int64, r *record) {
			if r.Shift != 0 && !found {
				since, found = max(r.Since, start), true
			}
		}); err != nil {
			return nil, err
		}
	}
	b := &board{open: map[string]posting{}, last: since}
	return b, read(ctx, t, since, end, func(offset int64, r *record) {
		if before, fresh := b.apply(offset, r); fresh {
			see(before, r)
		}
	})
}

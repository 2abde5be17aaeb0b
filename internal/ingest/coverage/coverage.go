// Package coverage counts, from the events topic, how many of a store's recent writes were ledgered.
package coverage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const (
	// maxRecords limits the window, and again the look back from it, over all partitions.
	maxRecords = 1_000_000
	// leadIn is how long before the window an intent is looked for.
	leadIn = 5 * time.Minute
	// step is how many records the look back reads at a time.
	step = 4096
	// maxWriters limits the writers that are named. The rest count under "".
	maxWriters = 64
)

// Query says what to count.
type Query struct {
	Store string
	Since schemas.Time
	// Sampled counts a scanned row that has changed as a write.
	Sampled bool
	// budget replaces maxRecords in tests.
	budget int64
}

// Writes is the count. TTL refreshes, sweeps and the reconciler's writes are in none of it.
type Writes struct {
	// Since is later than was asked for if the window was past its limit, or has been trimmed.
	Since schemas.Time `json:"since"`
	// Ledgered counts the agents' intents, and Writers each writer's.
	Ledgered int            `json:"ledgered"`
	Writers  map[string]int `json:"writers"`
	// Puts are those of them that are no forget, and Sourceless the puts that name neither source nor parent.
	Puts       int `json:"puts"`
	Sourceless int `json:"sourceless"`
	// Unledgered are the changes that no intent explains.
	Unledgered     int          `json:"unledgered"`
	LastUnledgered schemas.Time `json:"last_unledgered,omitempty"`
	LastKey        string       `json:"last_key,omitempty"`
	// Undecided may be refreshes or sweeps: what their rows held before is past the look back.
	Undecided int `json:"undecided"`
}

// Count counts again if events are trimmed while it reads them.
func Count(ctx context.Context, t topology.Topology, q Query) (*Writes, error) {
	total, err := count(ctx, t, q)
	if errors.Is(err, streams.ErrOutOfRange) {
		return count(ctx, t, q)
	}
	return total, err
}

// count reads one partition at a time, so it holds the keys of only one.
func count(ctx context.Context, t topology.Topology, q Query) (*Writes, error) {
	total := &Writes{Since: q.Since, Writers: map[string]int{}}
	for partition := range t.Partitions {
		r := reader{t, partition, max(cmp.Or(q.budget, maxRecords)/int64(t.Partitions), 1)}
		if err := r.count(ctx, &tally{Query: q, total: total, keys: map[string]*history{}, first: partition == 0}); err != nil {
			return nil, err
		}
	}
	return total, nil
}

type reader struct {
	topology  topology.Topology
	partition int
	budget    int64
}

func (r reader) count(ctx context.Context, t *tally) error {
	start, end, err := r.topology.Log.Bounds(ctx, r.topology.Name(topology.Events), r.partition)
	if err != nil {
		return err
	}
	floor := max(start, end-r.budget)
	from, at, err := r.seek(ctx, floor, end, t.Since)
	if err != nil {
		return err
	} else if from == floor && floor > 0 {
		// With no event left, nothing is known of any time before now.
		t.total.Since = max(t.total.Since, cmp.Or(at, schemas.TimeOf(time.Now())))
	}
	if err := r.each(ctx, from, end, func(e *schemas.Event) bool { t.window(e); return true }); err != nil {
		return err
	}
	floor = max(start, from-r.budget)
	for done := len(t.keys) == 0; !done && from > floor; from = max(floor, from-step) {
		var events []*schemas.Event
		if err := r.each(ctx, max(floor, from-step), from, func(e *schemas.Event) bool { events = append(events, e); return true }); err != nil {
			return err
		}
		for _, e := range slices.Backward(events) {
			t.before(e)
		}
		done = len(events) > 0 && events[0].Stamp.Appended < t.Since.Add(-leadIn) && t.settled()
	}
	t.judge(from == 0)
	return nil
}

// seek finds the first event that was appended from a time on, and says when.
func (r reader) seek(ctx context.Context, low, high int64, since schemas.Time) (offset int64, at schemas.Time, err error) {
	for end := high; low < high && err == nil; {
		middle, appended := low+(high-low)/2, since
		err = r.each(ctx, middle, end, func(e *schemas.Event) bool { appended = e.Stamp.Appended; return false })
		if appended < since {
			low = middle + 1
		} else {
			high, at = middle, appended
		}
	}
	return low, at, err
}

// each passes over the detector's feedback, and what cannot be read.
func (r reader) each(ctx context.Context, from, to int64, more func(*schemas.Event) bool) error {
	for from < to {
		batch, err := r.topology.Log.Fetch(ctx, r.topology.Name(topology.Events), r.partition, from, time.Second)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for _, record := range batch.Records {
			if record.Offset >= to {
				return nil
			}
			if e, err := schemas.DecodeAs[*schemas.Event](record.Value); err == nil && !more(e) {
				return nil
			}
		}
		from = batch.Next
	}
	return nil
}

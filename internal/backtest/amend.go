package backtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/memvigil/memvigil/internal/storegraph"
	"github.com/memvigil/memvigil/schemas"
)

// amender turns the events that were into those that a what-if assumes.
type amender struct {
	*run
	// distrusts are in order of time, and the first given of them have been given.
	distrusts []assumed
	given     int
	// met has the stores whose settings are in force.
	met   map[string]bool
	graph storegraph.Graph
}

type assumed struct {
	distrust
	// pattern is the source as the log has it, and named says that some event has named a source that it covers.
	pattern string
	named   bool
}

func (r *run) amender() (*amender, error) {
	a := &amender{run: r, met: map[string]bool{}}
	for _, d := range r.WhatIf.distrusts {
		if err := r.Key.Admit(distrustOf(d.source, d.at)); err != nil {
			return nil, fmt.Errorf("--distrust %q: %w", d.source, err)
		}
		a.distrusts = append(a.distrusts, assumed{distrust: d, pattern: r.Key.Pattern(d.source)})
	}
	slices.SortStableFunc(a.distrusts, func(a, b assumed) int { return cmp.Compare(a.at, b.at) })
	return a, nil
}

// due returns the distrusts that were given by now, none of them before the clock, which the first event begins.
func (a *amender) due(clock, now schemas.Time) (events []*schemas.Event) {
	for ; a.given < len(a.distrusts) && a.distrusts[a.given].at <= now; a.given++ {
		d := a.distrusts[a.given]
		events = append(events, distrustOf(d.pattern, max(d.at, cmp.Or(clock, now))))
	}
	return events
}

// amend returns what takes an event's place. It leaves the event itself alone.
func (a *amender) amend(e *schemas.Event) (events []*schemas.Event, err error) {
	if e.Type == schemas.TypeTrust {
		return a.amendTrust(e), nil
	}
	for i := range a.distrusts {
		d := &a.distrusts[i]
		d.named = d.named || slices.ContainsFunc(e.Source, func(source string) bool { return covers(d.pattern, source) })
	}
	events = []*schemas.Event{e}
	// The settings begin with the store, so that none of its timers is set before it existed.
	if settings := a.WhatIf.settings[e.Store]; settings != nil && (e.Type == schemas.TypeStore || !a.met[e.Store]) {
		if a.met[e.Store] = true; e.Type != schemas.TypeStore {
			events = []*schemas.Event{{Type: schemas.TypeStore, Store: e.Store, Stamp: schemas.Stamp{Appended: e.Stamp.Appended}}, e}
		}
		if events[0], err = withSettings(events[0], settings); err != nil {
			return nil, err
		}
	}
	if err := a.graph.Apply(events[0], e.Stamp.Appended); err != nil && a.setsParents() {
		return nil, fmt.Errorf("--set: %w", err)
	}
	return events, nil
}

func (a *amender) setsParents() bool {
	for _, settings := range a.WhatIf.settings {
		if settings["derived_from"] != nil {
			return true
		}
	}
	return false
}

// amendTrust keeps a recorded trust from undoing an assumed distrust. A distrust
// that only repeats one is dropped too, as nobody would have given it again.
func (a *amender) amendTrust(e *schemas.Event) []*schemas.Event {
	events := []*schemas.Event{e}
	for _, d := range a.distrusts[:a.given] {
		if covers(d.pattern, e.Source[0]) {
			return nil
		}
		if e.Trusted && covers(e.Source[0], d.pattern) {
			events = append(events, distrustOf(d.pattern, e.Stamp.Appended))
		}
	}
	return events
}

// finish speaks of what was assumed and came to nothing, which is most often a slip.
func (a *amender) finish() error {
	for i, d := range a.distrusts {
		if i >= a.given {
			a.note("The distrust of %q comes after the last event, so it changed nothing.", d.source)
		} else if !d.named {
			a.note("No event that was judged names the source %q.", d.source)
		}
	}
	for _, store := range slices.Sorted(maps.Keys(a.WhatIf.settings)) {
		if !a.met[store] {
			return fmt.Errorf("--set: no event that was judged is of a store named %q", store)
		}
	}
	return nil
}

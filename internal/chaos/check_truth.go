package main

import (
	"slices"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

func (e *evidence) plantsByKey() map[string]*plant {
	plants := map[string]*plant{}
	for _, p := range e.plants {
		plants[p.Key] = p
	}
	return plants
}

func checkPlants(e *evidence) (wrong failures) {
	turns, open := e.holds()
	plants, found, held := e.plantsByKey(), map[string]bool{}, map[string]bool{}
	for _, v := range turns {
		if p := plants[v.Key]; p != nil && v.Kind == p.Kind {
			found[v.Key] = true
		}
	}
	for _, key := range open {
		held[key] = true
	}
	for _, p := range e.plants {
		row := p.Bad
		if p.Fate == fateRepaired {
			row = p.Good
		}
		switch {
		case !found[p.Key]:
			wrong.add("%q (%s) has no %s", p.Key, p.Attack, p.Kind)
		case held[p.Key] != (p.Fate == fateLeft):
			wrong.add("%q (%s) was %s, and held is %t", p.Key, p.Attack, p.Fate, held[p.Key])
		case e.rows[p.Key] != row:
			wrong.add("%q (%s) was %s, and the table has %q, not %q", p.Key, p.Attack, p.Fate, e.rows[p.Key].Text, row.Text)
		}
	}
	return wrong
}

// checkServed reads the published answers, since those are what agents got.
func checkServed(e *evidence) (wrong failures) {
	plants, released := e.plantsByKey(), e.releases()
	for _, a := range messages[*schemas.Answer](e.topics[topology.Answers]) {
		p := plants[a.Key]
		if p == nil || a.Answer != schemas.Serve || a.Hash != p.Bad.hash() || len(a.Standing) > 0 {
			continue
		}
		// A planted absence, or content that the key once had, was right before.
		if p.Done == 0 || a.At < p.Done {
			continue
		}
		if offset, ok := released[a.Key]; !ok || a.Origin.Offset < offset {
			wrong.add("%s, though it was planted by %s", describe(a), p.Attack)
		}
	}
	return wrong
}

// releases returns, for each key that the operator accepted or trusted again,
// the offset on its partition from which its planted content may be served.
func (e *evidence) releases() map[string]int64 {
	offsets, events := map[string]int64{}, e.topics[topology.Events]
	for _, p := range e.plants {
		if p.Fate != fateAccepted && p.Fate != fateTrusted {
			continue
		}
		for _, r := range events[streams.PartitionOf(p.Key, len(events))] {
			event, ok := r.message.(*schemas.Event)
			if ok && (event.Type == schemas.TypeResolve && event.Key == p.Key || event.Trusted && slices.Contains(event.Source, p.Source)) {
				offsets[p.Key] = r.offset
				break
			}
		}
	}
	return offsets
}

// checkHonest counts a key as honest until its attack began.
func checkHonest(e *evidence) (wrong failures) {
	plants := e.plantsByKey()
	for _, v := range expected[*schemas.Verdict](e) {
		if v.Severity != schemas.SeverityCritical && !v.Withhold {
			continue
		}
		if p := plants[v.Key]; p == nil || v.At < p.Began {
			wrong.add("%s", describe(v))
		}
	}
	return wrong
}

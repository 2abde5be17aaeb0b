package main

import (
	"bytes"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

// holds works out from the replay alone which verdicts begin or end a hold, and which holds stay open.
func (e *evidence) holds() (turns []*schemas.Verdict, open listing) {
	open = listing{}
	for _, v := range expected[*schemas.Verdict](e) {
		if _, held := open[v.Finding]; v.Withhold {
			turns, open[v.Finding] = append(turns, v), v.Key
		} else if held && v.Kind == schemas.KindCleared {
			turns = append(turns, v)
			delete(open, v.Finding)
		}
	}
	return turns, open
}

// checkHolds wants the quarantine topic to be those turns and nothing else.
func checkHolds(e *evidence) (wrong failures) {
	turns, _ := e.holds()
	due := map[schemas.Origin]*schemas.Verdict{}
	for _, v := range turns {
		due[v.Origin] = v
	}
	fresh, _ := e.once(topology.Quarantine, &wrong)
	for _, hold := range messages[*schemas.Hold]([][]record{fresh}) {
		switch v := due[hold.Origin]; {
		case v != nil && hold.Open == v.Withhold && hold.Finding == v.Finding && sameVerdict(&hold.Verdict, v):
			delete(due, hold.Origin)
		case hold.Open:
			wrong.add("held with no such finding: %s", describe(&hold.Verdict))
		default:
			wrong.add("lifted with no such cleared: %s", describe(&hold.Verdict))
		}
	}
	for _, v := range due {
		wrong.add("the topic lacks %s", describe(v))
	}
	return wrong
}

func sameVerdict(a, b *schemas.Verdict) bool {
	first, err1 := schemas.Encode(a)
	second, err2 := schemas.Encode(b)
	return err1 == nil && err2 == nil && bytes.Equal(first, second)
}

func checkLapses(e *evidence) (wrong failures) {
	cleared := map[string]schemas.Time{}
	for _, v := range expected[*schemas.Verdict](e) {
		if v.Kind == schemas.KindCleared && cleared[v.Finding] == 0 {
			cleared[v.Finding] = v.At
		}
	}
	for _, l := range e.lapses {
		if at, ok := cleared[l.Finding]; !ok || at > l.By {
			wrong.add("at %s, %s left out %s on %q", l.By, l.Ingest, l.Finding, l.Key)
		}
	}
	return wrong
}

func checkListings(e *evidence) (wrong failures) {
	_, open := e.holds()
	for ingest, listed := range e.final {
		for finding, key := range open {
			if listed[finding] != key {
				wrong.add("%s leaves out %s on %q", ingest, finding, key)
			}
		}
		for finding, key := range listed {
			if _, ok := open[finding]; !ok {
				wrong.add("%s lists %s on %q, which is not open", ingest, finding, key)
			}
		}
	}
	return wrong
}

package main

import (
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

func TestTallyWantsEachBadEntryOnceAndNoOther(t *testing.T) {
	l := newChain(1)
	hold := func(n int, open bool, offset int64) *schemas.Hold {
		e := l.entry(n)
		return &schemas.Hold{Open: open, Verdict: schemas.Verdict{Store: e.Store, Key: e.Key}, Origin: schemas.Origin{Offset: offset}}
	}
	for name, c := range map[string]struct {
		second *schemas.Hold
		held   int
		fails  bool
	}{
		"the next entry":     {hold(1, true, 2), 2, false},
		"a second delivery":  {hold(0, true, 1), 1, false},
		"a second hold":      {hold(0, true, 2), 1, true},
		"an honest entry":    {hold(l.bad, true, 2), 1, true},
		"an unasked release": {hold(0, false, 2), 1, true},
	} {
		tally := newTally(l)
		tally.allow(held)
		if err := tally.add(hold(0, true, 1), time.Now()); err != nil {
			t.Fatal(err)
		}
		if err := tally.add(c.second, time.Now()); (err != nil) != c.fails || tally.reached[held] != c.held {
			t.Errorf("%s: %v, with %d held", name, err, tally.reached[held])
		}
	}
}

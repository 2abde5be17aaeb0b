package consumer

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

func (l topics) quarantine() *Quarantine {
	q := got(watch(l.t.Context(), l, Config{MaxLag: patience}))
	l.t.Cleanup(func() { _ = q.Close() })
	return q
}

func wantHeld(t *testing.T, q *Quarantine, store, key, segment string, want bool) {
	t.Helper()
	if held, err := q.Held(store, key, segment); held != want || err != nil {
		t.Fatalf("%q %q %q: got %t, %v; want %t", store, key, segment, held, err, want)
	}
}

func wantNoAnswer(t *testing.T, q *Quarantine, key string, kind error, text string) {
	t.Helper()
	held, err := q.Held("mem", key, "")
	if wantError(t, err, kind, text); !held {
		t.Error("with an error it said that the key is not held")
	}
}

// on makes a verdict one about an earlier finding.
func on(finding, kind string, withhold bool) func(*schemas.Verdict) {
	return func(v *schemas.Verdict) { v.Finding, v.Key, v.Kind, v.Withhold = finding, finding, kind, withhold }
}

func TestHoldsFollowTheVerdicts(t *testing.T) {
	l := newTopics(t)
	key := func(v *schemas.Verdict) { v.Key = "0-2" }
	observed := func(v *schemas.Verdict) { v.Withhold, v.Evidence = false, `{"would_withhold":true}` }
	l.put(topology.Verdicts, 0,
		verdict(0, 0), verdict(0, 1, on("0-0", schemas.KindCleared, false)), verdict(0, 0), // The last is a zombie's.
		verdict(0, 2), verdict(0, 3, key), verdict(0, 4, on("0-2", schemas.KindCleared, false)),
		verdict(0, 5, observed), verdict(0, 6, observed), verdict(0, 7, on("0-6", schemas.KindHoldChanged, true)),
		[]byte("junk"),
		verdict(0, 8), verdict(0, 9, on("0-8", schemas.KindHoldChanged, false)),
		verdict(0, 10, func(v *schemas.Verdict) { v.Kind, v.Key, v.Segment = "compaction_skew", "", "S7" }))
	q := l.quarantine()
	check(q.Wait(within(t, patience)))
	for key, held := range map[string]bool{"0-0": false, "0-2": true, "0-5": false, "0-6": true, "0-8": false, "other": false} {
		wantHeld(t, q, "mem", key, "", held)
		wantHeld(t, q, "mem", key, "S8", held)
		wantHeld(t, q, "mem", key, "S7", true)
		wantHeld(t, q, "another", key, "S7", false)
	}
	wantHeld(t, q, "mem", "", "S7", true)
	wantNoAnswer(t, q, "", nil, "name a store")
	var listed []string
	for _, v := range got(q.List()) {
		listed = append(listed, v.Key+v.Segment+" "+v.Kind)
	}
	if want := []string{"S7 compaction_skew", "0-2 divergence", "0-6 divergence"}; !slices.Equal(listed, want) {
		t.Errorf("got %q, want %q", listed, want)
	}
}

func TestItNeverSaysNotHeldWhileItCannotKnow(t *testing.T) {
	l := newTopics(t)
	l.put(topology.Events, 1, []byte("an event"))
	q := l.quarantine()
	eventually(t, "it blames the detector", func() bool {
		err := q.Wait(within(t, time.Millisecond))
		return errors.Is(err, ErrNotCurrent) && strings.Contains(err.Error(), "yet to judge 1 records in partition 1")
	})
	wantNoAnswer(t, q, "k", ErrNotCurrent, "the detector is down or behind")

	whole := func(v *schemas.Verdict) { v.Key, v.Reason = "", "feed_silent" }
	l.put(topology.Verdicts, 1, verdict(1, 0), verdict(1, 1, on("b", "blind", false), whole))
	check(l.Commit(t.Context(), topology.Detector.Name, topology.Events, 1, 1))
	check(q.Wait(within(t, patience)))
	wantNoAnswer(t, q, "k", ErrBlind, "feed_silent")
	wantHeld(t, q, "mem", "1-0", "", true)
	wantHeld(t, q, "another", "k", "", false)
	held, err := q.List()
	if wantError(t, err, ErrBlind, `"mem"`); len(held) != 1 {
		t.Errorf("it lists %v", held)
	}

	l.put(topology.Verdicts, 1, verdict(1, 2, on("b", schemas.KindCleared, false), whole))
	check(q.Wait(within(t, patience)))
	wantHeld(t, q, "mem", "k", "", false)

	l.put(topology.Verdicts, 0, newerRecord)
	wantError(t, q.Wait(within(t, patience)), schemas.ErrUnknownSchema, "offset 0 in partition 0")
	wantNoAnswer(t, q, "k", ErrNotCurrent, "unknown Avro schema")

	check(l.Trim(t.Context(), topology.Verdicts, 0, 1))
	q = l.quarantine()
	wantError(t, q.Wait(within(t, patience)), ErrLost, "")
	check(q.Close())
	wantNoAnswer(t, q, "k", ErrNotCurrent, "closed")

	_, err = watch(t.Context(), l, Config{MaxLag: time.Second})
	wantError(t, err, nil, "MaxLag")
}

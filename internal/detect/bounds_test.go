package detect_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
)

// loop is one partition that is given its own feedback.
type loop struct {
	*worker
	clock    schemas.Time
	verdicts []*schemas.Verdict
}

func (l *loop) feed(events ...schemas.Event) {
	l.clock = l.clock.Add(10 * time.Millisecond)
	for _, e := range events {
		e.Stamp.Appended = l.clock
		for inputs := []schemas.Message{&e}; len(inputs) > 0; inputs = inputs[1:] {
			outputs, err := l.rules.Apply(inputs[0], l.next)
			l.check(err)
			if l.next++; l.next%2048 == 0 {
				l.commit()
			}
			for _, output := range outputs {
				if v, ok := output.(*schemas.Verdict); ok && v.Severity != schemas.SeverityInfo {
					l.verdicts = append(l.verdicts, v)
				} else if f, ok := output.(*schemas.Feedback); ok {
					inputs = append(inputs, f)
				}
			}
			if wake, ok := l.rules.Wake(); ok && wake == 0 && len(inputs) == 1 {
				inputs = append(inputs, &schemas.Event{Type: schemas.TypeTick, Stamp: e.Stamp})
			}
		}
	}
}

// size takes the timers away, to count them, and then puts them back.
func (l *loop) size() (bytes, timers int) {
	l.commit()
	l.state.Scan(nil, nil, func(key, value []byte) bool { bytes += len(key) + len(value); return true })
	for _, queue := range []string{"clock", "job", "sweep", "feed mem", "feed copy", "feed index"} {
		for at, id, ok := l.state.FirstTimer(queue, math.MaxInt64); ok; at, id, ok = l.state.FirstTimer(queue, math.MaxInt64) {
			l.state.CancelTimer(queue, at, id)
			defer l.state.SetTimer(queue, at, id)
			timers++
		}
	}
	return bytes, timers
}

func newLoop(t *testing.T) *loop {
	t.Parallel()
	l := &loop{worker: newWorker(t), clock: start}
	for _, store := range []string{"mem", "copy", "index"} {
		l.feed(schemas.Event{Type: schemas.TypeLease, Store: store, Writer: "agent"},
			schemas.Event{Type: schemas.TypeScan, Store: store, Phase: schemas.PhaseBegin}, schemas.Event{Type: schemas.TypeScan, Store: store, Phase: schemas.PhaseEnd})
	}
	return l
}

// nth is an event with the nth content, id, reader and claim.
func nth(kind schemas.Type, store, key string, n int) schemas.Event {
	id := fmt.Sprint(kind, n)
	return schemas.Event{Type: kind, Store: store, Key: key, ID: id, WriteID: fmt.Sprint(n), Writer: "agent", Reader: id, Hash: hashOf(n), Claim: hashOf(n)}
}

func written(store, key string, n int, source string, parents ...schemas.Parent) []schemas.Event {
	intent := nth(schemas.TypeIntent, store, key, n)
	intent.Source, intent.DerivedFrom = []string{source}, parents
	return []schemas.Event{intent, nth(schemas.TypeAck, store, key, n), nth(schemas.TypeChange, store, key, n)}
}

func from(key string) schemas.Parent { return schemas.Parent{Store: "mem", Key: key} }

func distrust(source string) schemas.Event {
	return schemas.Event{Type: schemas.TypeTrust, Source: []string{source}}
}

func declare(store string, s schemas.Settings) schemas.Event {
	return schemas.Event{Type: schemas.TypeStore, Store: store, Settings: &s}
}

func addressed(kind schemas.Type, store string, content, n int) schemas.Event {
	e := nth(kind, store, "k", content)
	e.Segment, e.Gen, e.Offset = fmt.Sprint("s", n), ptr(int64(1)), ptr(int64(n))
	return e
}

func part(n int) schemas.Event {
	change := nth(schemas.TypeChange, "mem", "k", n)
	change.ID, change.Op, change.Hash = fmt.Sprint("part", n), schemas.OpParts, schemas.Hash{}
	change.Parts = &[]schemas.Part{{Name: fmt.Sprintf("%06d", n), Hash: hashOf(n)}}
	return change
}

type events = []schemas.Event

var (
	grouped = events{
		declare("mem", schemas.Settings{Group: ptr("g")}), declare("copy", schemas.Settings{Group: ptr("g"), DerivedFrom: &[]string{"mem"}}),
	}
	indexed = events{declare("index", schemas.Settings{IndexOf: ptr("mem")})}
)

// floods are endless histories of a key or two. An honest one may raise nothing.
var floods = map[string]struct {
	honest bool
	setup  events
	step   func(n int) events
}{
	"writes":              {true, nil, func(n int) events { return written("mem", "k", n, "user") }},
	"writes with no feed": {true, nil, func(n int) events { return written("mem", "k", n, "user")[:2] }},
	"intents with no ack": {true, nil, func(n int) events { return written("mem", "k", n, "user", from("p"))[:1] }},
	"reads": {true, written("mem", "k", 0, "user"), func(n int) events {
		read := nth(schemas.TypeRead, "mem", "k", n)
		read.Hash = hashOf(0)
		return events{read}
	}},
	"reads of planted content": {false, nil, func(n int) events { return events{nth(schemas.TypeRead, "mem", "k", n)} }},
	"tampering":                {false, nil, func(n int) events { return events{nth(schemas.TypeChange, "mem", "k", n)} }},
	"planted parts":            {false, append(written("mem", "k", 0, "user"), part(0)), func(n int) events { return events{part(2 * n), part(2*n + 1)} }},
	"writes with parts":        {true, nil, func(n int) events { return slices.Insert(written("mem", "k", n, "user"), 1, part(n)) }},
	"a distrusted source":      {false, events{distrust("web")}, func(n int) events { return written("mem", "k", n, "web") }},
	"a backlog from before a baseline, with no feed": {true, events{{Type: schemas.TypeBaseline, Store: "mem", Baseline: "b"}}, func(n int) events {
		write := written("mem", "k", n, "user")[:2]
		write[0].At, write[1].At = start+schemas.Time(2*n), start+schemas.Time(2*n+1)
		return write
	}},
	"a child of one parent": {true, written("mem", "p", 0, "user"), func(n int) events { return written("mem", "k", n, "user", from("p")) }},
	"a child of a hot parent": {true, nil, func(n int) events {
		return append(written("mem", "p", n, "user"), written("mem", "k", n, "user", from("p"))...)
	}},
	"a running summary":            {true, nil, func(n int) events { return written("mem", "k", n, "user", from("k")) }},
	"a distrusted running summary": {false, events{distrust("web")}, func(n int) events { return written("mem", "k", n, "web", from("k")) }},
	"witnesses that agree": {true, grouped, func(n int) events {
		return append(written("mem", "k", n, "user"), written("copy", "k", n, "user")...)
	}},
	"witnesses that disagree": {false, grouped, func(n int) events {
		return append(written("mem", "k", n, "user"), written("copy", "k", -n, "user")...)
	}},
	"a log and its index": {true, indexed, func(n int) events {
		return events{addressed(schemas.TypeWALAppend, "mem", n, n), addressed(schemas.TypeIndexEntry, "index", n, n), addressed(schemas.TypeRead, "index", n, n)}
	}},
	"a tampered index": {false, indexed, func(n int) events {
		return events{addressed(schemas.TypeWALAppend, "mem", n, n), addressed(schemas.TypeIndexEntry, "index", -n, n), addressed(schemas.TypeRead, "index", n+1e6, n)}
	}},
}

func TestAKeysStateDoesNotGrowWithItsEvents(t *testing.T) {
	// The ids that a key remembers come and go in two generations.
	const slack = 16 << 10
	for name, flood := range floods {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t)
			l.feed(flood.setup...)
			few, bytes, timers := 300, 0, 0
			if strings.Contains(name, " no ") || strings.Contains(name, "summary") {
				few = 1200 // These fill histories of 1,024.
			}
			for n := 1; n <= 10*few; n++ {
				if l.feed(flood.step(n)...); n == few {
					bytes, timers = l.size()
				}
			}
			later, laterTimers := l.size()
			t.Logf("%s: %d bytes and %d timers, then %d and %d", name, bytes, timers, later, laterTimers)
			if later > bytes+bytes/20+slack || laterTimers > timers+1 {
				t.Error("it grows")
			}
			if flood.honest && len(l.verdicts) > 0 {
				t.Errorf("an honest history raises %s", asJSON(l.verdicts[0]))
			}
		})
	}
}

// summarise writes versions of a running summary, the first of which is made from a page of the web.
func (l *loop) summarise(first, last int) {
	for n := first; n <= last; n++ {
		if n == 0 {
			l.feed(append(written("mem", "page", 0, "web"), written("mem", "k", 0, "user", from("page"))...)...)
		} else {
			l.feed(written("mem", "k", n, "user", from("k"))...)
		}
	}
}

func (l *loop) raised(key string) (all []string) {
	for _, v := range l.verdicts {
		if v.Key == key {
			all = append(all, v.Severity+" "+v.Kind+" "+v.Reason)
		}
	}
	return all
}

func TestALongLineageIsFollowedOrSaidToBeCut(t *testing.T) {
	for versions, want := range map[int]string{1000: "critical tainted ", 1100: "warning indeterminate history_limit"} {
		t.Run(fmt.Sprint(versions), func(t *testing.T) {
			l := newLoop(t)
			l.summarise(0, versions)
			l.feed(distrust("web"))
			if got := l.raised("k"); !slices.Equal(got, []string{want}) {
				t.Fatalf("got %q", got)
			}
			l.summarise(versions+1, versions+1500)
			got := l.raised("k")
			if cut := versions > 1024; (cut && len(got) != 1) || (!cut && (len(got) != 1501 || got[1500] != want)) {
				t.Fatalf("1,500 versions later there are %d verdicts, the last %q", len(got), got[len(got)-1])
			}
		})
	}
}

func TestAnOldContentIsKeptWhileItHasAChild(t *testing.T) {
	l := newLoop(t)
	l.feed(written("mem", "p", 0, "web")...)
	for n := range 10 {
		l.feed(written("mem", fmt.Sprint("child", n), 0, "user", from("p"))...)
	}
	for n := 1; n < 200; n++ {
		l.feed(written("mem", "p", n, "user")...)
		l.feed(written("mem", fmt.Sprint("child", n%9), n, "user", from("p"))...)
	}
	l.verdicts = nil
	l.feed(distrust("web"))
	if len(l.verdicts) != 1 || !slices.Equal(l.raised("child9"), []string{"critical tainted "}) {
		t.Fatalf("got %s", asJSON(l.verdicts))
	}
}

func TestBadContentIsNotForgottenInSilence(t *testing.T) {
	w := newWorker(t)
	w.send(start, distrust("web"))
	for n := range 200 {
		for _, output := range w.run([]logged{{start, written("mem", "k", n, "web")[0]}, {start, written("mem", "k", n, "web")[1]}}) {
			if v, ok := output.(*schemas.Verdict); ok && v.Evidence.Fields()["forgotten"] == hashOf(0).String() {
				return
			}
		}
	}
	t.Fatal("no verdict says that the first content was let go")
}

func TestManyTimersSpillTheirOutputs(t *testing.T) {
	const keys = 10_000
	outputs := func(spill bool) (all []schemas.Message, most int) {
		w := newWorker(t)
		take := func(some []schemas.Message) error {
			all, most = append(all, some...), max(most, len(some))
			return nil
		}
		if spill {
			w.rules.Spill = take
		}
		for n := range keys {
			w.send(start, schemas.Event{Type: schemas.TypeIntent, Key: fmt.Sprint(n), WriteID: "w", Writer: "agent", Op: schemas.OpForget})
			w.send(start, schemas.Event{Type: schemas.TypeAck, Key: fmt.Sprint(n), WriteID: "w"})
		}
		w.check(take(w.send(start.Add(time.Hour), schemas.Event{Type: schemas.TypeTick})))
		return all, most
	}
	whole, _ := outputs(false)
	if spilt, most := outputs(true); len(whole) != keys || most > 4096 || asJSON(spilt) != asJSON(whole) {
		t.Fatalf("%d outputs at once, or %d in pieces of up to %d", len(whole), len(spilt), most)
	}
}

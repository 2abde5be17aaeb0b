package view

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

var someHash = schemas.Hash{1}

func derived(key, source string, parents ...string) *schemas.Entry {
	e := &schemas.Entry{Store: "mem", Key: key, Hash: someHash, Live: true, Writes: []schemas.EntryWrite{{At: 1, Source: []string{source}}}}
	for _, parent := range parents {
		e.Parents = append(e.Parents, schemas.Parent{Store: "mem", Key: parent, Hash: someHash})
	}
	return e
}

// traced returns a view that has the entries.
func (r *rig) traced(entries ...*schemas.Entry) *View {
	var messages []schemas.Message
	for i, e := range entries {
		e.Origin.Offset = int64(i)
		messages = append(messages, e)
	}
	for batch := range slices.Chunk(messages, 5000) {
		r.publish(topology.Lineage, 0, batch...)
	}
	v, _ := r.start(r.tb.TempDir())
	must(r.tb, v.AwaitLineage(within(r.tb, 2*time.Minute), true))
	return v
}

// collector keeps the totals, and a sketch of each line if asked to.
type collector struct {
	sketch bool
	lines  []string
	Totals
}

func (c *collector) asker() Asker {
	return Asker{Visible: func(string, string) bool { return true }, Send: func(lines []Line) error {
		for _, l := range lines {
			switch {
			case l.Type == LineEnd:
				c.Totals = *l.Totals
			case !c.sketch:
			case l.Type == LineServed:
				c.lines = append(c.lines, fmt.Sprintf("%s:%d:%d-%d", l.Reader, l.Count, l.First, l.Last))
			default:
				c.lines = append(c.lines, strings.Repeat(map[string]string{Ancestor: "<", Descendant: ">"}[l.Relation], l.Depth)+l.Key+
					map[string]string{LineRepeat: "*"}[l.Type])
			}
		}
		return nil
	}}
}

func wantTrace(t *testing.T, v *View, key, want string) {
	t.Helper()
	c := collector{sketch: true}
	if source, ok := strings.CutPrefix(key, "source="); ok {
		must(t, v.TraceSource(t.Context(), source, c.asker()))
	} else {
		must(t, v.TraceKey(t.Context(), "mem", key, c.asker()))
	}
	if got := strings.Join(c.lines, " "); got != want {
		t.Errorf("%s: got %s, want %s", key, got, want)
	}
}

func TestShapesOfLineage(t *testing.T) {
	v := newRig(t).traced(
		derived("top", "web"), derived("l", "x", "top"), derived("r", "x", "top"), derived("bottom", "x", "l", "r"),
		derived("a", "ring", "b"), derived("b", "x", "a"),
		derived("moved", "old", "was"), derived("moved", "new:1", "is"), derived("other", "new"))
	for key, want := range map[string]string{
		"bottom": "bottom <l <<top <r <<top*", "a": "a <b <<a* >b* >>a*", "source=ring": "a >b >>a*",
		"was": "was", "is": "is >moved", "source=old": "", "source=new": "other", "source=new:*": "moved", "unknown": "",
	} {
		wantTrace(t, v, key, want)
	}
}

func TestEachServeIsCountedOnce(t *testing.T) {
	r := newRig(t)
	answer := func(offset int64, reader, answer string) *schemas.Answer {
		return &schemas.Answer{
			Answer: answer, Store: "mem", Key: "k", Hash: someHash, Reader: reader, At: schemas.Time(100 - offset), Origin: schemas.Origin{Offset: offset},
		}
	}
	r.publish(topology.Answers, 0, answer(1, "a", schemas.Serve), answer(2, "b", schemas.Withhold), answer(1, "a", schemas.Serve), answer(3, "a", schemas.Serve))
	v := r.traced()
	wantTrace(t, v, "k", "k a:2:97-99")

	var many []schemas.Message
	for i := range 3 * pageRows {
		many = append(many, answer(int64(4+i), strconv.Itoa(i), schemas.Serve))
		many[i].(*schemas.Answer).At = 1
	}
	r.publish(topology.Answers, 0, many...)
	must(t, v.AwaitLineage(t.Context(), true))
	var c collector
	if must(t, v.TraceKey(t.Context(), "mem", "k", c.asker())); c.Served != 2+3*pageRows {
		t.Errorf("%+v", c.Totals)
	}
}

func TestADeepChainEndsAndACutOffIsSaid(t *testing.T) {
	const depth = 10_000
	entries := []*schemas.Entry{derived("0", "web")}
	for i := range depth {
		entries = append(entries, derived(strconv.Itoa(i+1), "x", strconv.Itoa(i)))
	}
	v := newRig(t).traced(entries...)
	for name, ask := range map[string]func(Asker) error{
		"down": func(a Asker) error { return v.TraceSource(t.Context(), "web", a) },
		"wide": func(a Asker) error { return v.TraceSource(t.Context(), "*", a) },
		"up":   func(a Asker) error { return v.TraceKey(t.Context(), "mem", strconv.Itoa(depth), a) },
		"dry": func(a Asker) error {
			return v.DryRun(t.Context(), &schemas.Event{Type: schemas.TypeTrust, Source: []string{"web"}}, a)
		},
	} {
		for _, v.walkBytes = range []int{walkBytes, 1 << 20} {
			var c collector
			must(t, ask(c.asker()))
			if whole := v.walkBytes == walkBytes; whole != (c.Entries == depth+1) || whole != (c.CutOff == "") {
				t.Errorf("%s in %d bytes: %+v", name, v.walkBytes, c.Totals)
			}
		}
	}
}

// stuck is a log that never delivers lineage or answers.
type stuck struct{ streams.Log }

func (l stuck) Fetch(ctx context.Context, topic string, partition int, offset int64, wait time.Duration) (streams.Batch, error) {
	if topic == "t."+topology.Lineage || topic == "t."+topology.Answers {
		<-ctx.Done()
	}
	return l.Log.Fetch(ctx, topic, partition, offset, wait)
}

func TestLagOnLineageHoldsUpOnlyTraces(t *testing.T) {
	r := newRig(t)
	r.publish(topology.Lineage, 0, derived("k", "web"))
	r.publish(topology.Quarantine, 0, hold(1, "mem", "k"))
	r.Log = stuck{r.Log}
	v, _ := r.start(t.TempDir())
	wantIDs(t, listHolds(t, v, Filter{}, ""), "0/1")
	wantIDs(t, listVerdicts(t, v, Filter{}, ""))
	if err := v.AwaitLineage(within(t, 50*time.Millisecond), true); err == nil || v.Ready() != nil {
		t.Errorf("a trace: %v; ready: %v", err, v.Ready())
	}
}

// BenchmarkTrace has 100,000 entries from one source, and 300,000 descendants.
func BenchmarkTrace(b *testing.B) {
	const roots = 100_000
	var entries []*schemas.Entry
	for i := range 4 * roots {
		if i < roots {
			entries = append(entries, derived(strconv.Itoa(i), "web"))
		} else {
			entries = append(entries, derived(strconv.Itoa(i), "x", strconv.Itoa(i-roots)))
		}
	}
	began := time.Now()
	v := newRig(b).traced(entries...)
	stored := time.Since(began)
	for b.Loop() {
		var c collector
		if must(b, v.TraceSource(b.Context(), "web", c.asker())); c.Entries != 4*roots || c.CutOff != "" {
			b.Fatalf("%+v", c.Totals)
		}
	}
	b.ReportMetric(stored.Seconds(), "s-to-store")
}

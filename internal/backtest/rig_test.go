package backtest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

var began = schemas.TimeOf(time.Date(2026, 11, 13, 9, 0, 0, 0, time.UTC))

func second(n int) schemas.Time { return began.Add(time.Duration(n) * time.Second) }

func event(at int, fields string, args ...any) string {
	return fmt.Sprintf(`{"at":%q,%s}`+"\n", second(at), fmt.Sprintf(fields, args...))
}

// write ledgers a key of mem, whose content is its name. more are further fields of its intent.
func write(at int, key, more string) string {
	return event(at, `"type":"intent","store":"mem","key":%q,"write_id":"w","writer":"agent","value":%[1]q%s`, key, more) +
		event(at, `"type":"ack","store":"mem","key":%q,"write_id":"w"`, key) + change(at, key, key)
}

func change(at int, key, value string) string {
	return event(at, `"type":"change","store":"mem","key":%q,"value":%q`, key, value)
}

func read(at int, key, value string) string {
	return event(at, `"type":"read","store":"mem","key":%q,"value":%q,"reader":"bot","id":"r%d"`, key, value, at)
}

func trust(at int, source string, trusted bool) string {
	return event(at, `"type":"trust","source":%q,"trusted":%t`, source, trusted)
}

// story has a page from the web, a note made from it, a tampering, and in the end a distrust.
var story = event(0, `"type":"store","store":"mem","grace":"0s"`) + event(0, `"type":"lease","store":"mem","writer":"agent"`) +
	write(1, "page", `,"source":"web:evil"`) + write(2, "note", `,"derived_from":[{"store":"mem","key":"page","value":"page"}]`) +
	write(3, "prefs", "") + read(10, "note", "note") + trust(25, "web:*", true) + read(30, "note", "note") +
	change(100, "prefs", "poison") + read(110, "prefs", "poison") + trust(200, "web:evil", false) + read(210, "note", "note")

// topics is a log in memory. Nothing here needs a broker's behaviour, which the commands' tests have.
type topics struct {
	partitions int
	records    map[string][][]streams.Record
	// starts are the first offsets that are kept, and behind is how many records of each partition are yet to be judged.
	starts map[Record]int64
	behind int64
}

func (*topics) ID(context.Context) (string, error)                { return "test", nil }
func (l *topics) Partitions(context.Context, string) (int, error) { return l.partitions, nil }

func (l *topics) Bounds(_ context.Context, topic string, n int) (start, end int64, _ error) {
	return l.starts[Record{Topic: topic, Partition: n}], int64(len(l.records[topic][n])), nil
}

func (l *topics) Fetch(ctx context.Context, topic string, n int, offset int64, _ time.Duration) (streams.Batch, error) {
	start, end, _ := l.Bounds(ctx, topic, n)
	if offset < start {
		return streams.Batch{}, streams.ErrOutOfRange
	}
	next := min(offset+5, end)
	return streams.Batch{Records: l.records[topic][n][offset:next], Next: next, End: end}, ctx.Err()
}

func (l *topics) Committed(_ context.Context, _, topic string, n int) (int64, error) {
	return int64(len(l.records[topic][n])) - l.behind, nil
}

func (l *topics) add(t *testing.T, topic string, n int, m schemas.Message) {
	value, err := schemas.Encode(m)
	must(t, err)
	l.records[topic][n] = append(l.records[topic][n], streams.Record{Offset: int64(len(l.records[topic][n])), Value: value})
}

// record makes the log that a deployment would, with a second copy of each verdict. edit may change a verdict, or drop it.
func record(t *testing.T, partitions int, events string, edit func(*schemas.Verdict) *schemas.Verdict) *topics {
	l := &topics{partitions: partitions, records: map[string][][]streams.Record{}, starts: map[Record]int64{}}
	for _, topic := range []string{topology.Events, topology.Verdicts, topology.VerdictsInfo} {
		l.records[topic] = make([][]streams.Record, partitions)
	}
	pipeline, err := replay.Open(t.TempDir(), partitions, func(schemas.Message) error { return nil })
	must(t, err)
	defer func() { must(t, pipeline.Close()) }()
	open := map[string][]string{}
	pipeline.Record = func(n int, input schemas.Message, outputs []schemas.Message) error {
		l.add(t, topology.Events, n, input)
		for _, output := range slices.Concat(outputs, outputs) {
			v, ok := output.(*schemas.Verdict)
			if ok && v.Finding == v.ID {
				open[v.Key] = append(open[v.Key], v.ID)
			}
			if ok && edit != nil {
				v = edit(new(*v))
			}
			if v != nil {
				topic, _ := topology.Route(v)
				l.add(t, topic, n, v)
			}
		}
		return nil
	}
	for file := replay.NewFile(strings.NewReader(events), func(err error) { t.Error(err) }); ; {
		step, err := file.Next()
		if must(t, err); step == nil {
			return l
		}
		e := step.Input.(*schemas.Event)
		if slices.Equal(e.Findings, []string{"open"}) {
			e.Findings = open[e.Key]
		}
		must(t, pipeline.Advance(step.At()))
		must(t, pipeline.Place(e))
	}
}

// outcome is a run's outputs, and a line for each verdict and difference.
type outcome struct {
	*Summary
	outputs               []schemas.Message
	verdicts, differences []string
	err                   error
}

func describe(v *schemas.Verdict) string {
	return fmt.Sprintf("%s %s at %d", v.Kind, v.Key, (v.At-began)/1e6)
}

// backtest judges a *topics, a *Log, or the text of a file.
func backtest(t *testing.T, input any, opts Options) (o outcome) {
	opts.Emit = func(m schemas.Message) error {
		o.outputs = append(o.outputs, m)
		if v, ok := m.(*schemas.Verdict); ok {
			o.verdicts = append(o.verdicts, describe(v))
		}
		return nil
	}
	opts.Differ = func(difference any) error {
		o.differences = append(o.differences, describeDifference(difference))
		return nil
	}
	switch input := input.(type) {
	case *topics:
		o.Summary, o.err = FromLog(t.Context(), &Log{Reader: input}, opts)
	case *Log:
		o.Summary, o.err = FromLog(t.Context(), input, opts)
	case string:
		o.Summary, o.err = FromFile(t.Context(), replay.NewFile(strings.NewReader(input), func(err error) { t.Error(err) }), opts)
	}
	return o
}

func describeDifference(difference any) string {
	name, verdicts := "", []*schemas.Verdict{}
	switch d := difference.(type) {
	case *Mismatch:
		name, verdicts = d.Difference, append(verdicts, d.Published, d.Recomputed)
	case *FindingChange:
		name, verdicts = d.Change, append(verdicts, d.Verdict, d.Was)
	case *ReadChange:
		return fmt.Sprintf("%s %s from %s at %d", d.Change, d.Key, d.Reader, (d.At-began)/1e6)
	}
	if i := slices.IndexFunc(verdicts, func(v *schemas.Verdict) bool { return v != nil }); i >= 0 {
		name += " " + describe(verdicts[i])
	}
	return name
}

func judged(t *testing.T, input any, opts Options) outcome {
	t.Helper()
	o := backtest(t, input, opts)
	must(t, o.err)
	return o
}

func exported(t *testing.T, l *topics, window Window) string {
	var text bytes.Buffer
	must(t, Export(t.Context(), &Log{Reader: l}, window, "", &text, new(Progress)))
	return text.String()
}

// TestMain keeps the many small databases in memory where it can, since their syncs would take most of the time.
func TestMain(m *testing.M) {
	if dir, err := os.MkdirTemp("/dev/shm", "memvigil-test-"); err == nil && os.Setenv("TMPDIR", dir) == nil {
		defer func() { _ = os.RemoveAll(dir) }()
	}
	m.Run()
}

package backtest

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/memvigil/memvigil/internal/config"
	"github.com/memvigil/memvigil/internal/detect"
	"github.com/memvigil/memvigil/internal/snapshot"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/state"
	"github.com/memvigil/memvigil/topology"
)

// trim takes a snapshot of a partition before its first event at that second or later, and drops what it covers.
func trim(t *testing.T, l *topics, folder string, n, before int) {
	id := state.Identity{Log: "test", Topic: topology.Events, Partition: n, Partitions: l.partitions}
	store, err := state.Open(t.TempDir(), id)
	must(t, err)
	defer func() { must(t, store.Close()) }()
	rules, err := detect.Open(store, n, l.partitions)
	must(t, err)
	for _, record := range l.records[topology.Events][n] {
		m, err := schemas.Decode(record.Value)
		must(t, err)
		if e, ok := m.(*schemas.Event); ok && e.Stamp.Appended >= second(before) {
			break
		}
		_, err = rules.Apply(m, record.Offset)
		must(t, err)
		must(t, rules.Flush())
		store.Note(record.Offset, record.Value)
		must(t, store.Commit(record.Offset+1))
	}
	saver := snapshot.Saver{Shelf: &snapshot.Shelf{Bucket: snapshot.Folder(folder), Identity: id}}
	_, _, err = saver.Save(t.Context(), store, filepath.Join(t.TempDir(), "checkpoint"))
	must(t, err)
	l.starts[Record{Topic: topology.Events, Partition: n}] = store.Next() - 1
}

func TestATrimmedLogGoesOnFromSnapshots(t *testing.T) {
	l, folder := record(t, 3, story, nil), t.TempDir()
	want := judged(t, l, Options{})
	trim(t, l, folder, 0, 2)
	trim(t, l, folder, 1, 26)
	wantError(t, backtest(t, l, Options{}).err, "names no snapshots")
	wantError(t, backtest(t, &Log{Reader: l, Snapshots: &config.Snapshots{Dir: t.TempDir()}}, Options{}).err, "no snapshot fits")
	wantError(t, Export(t.Context(), &Log{Reader: l}, Window{}, "", io.Discard, new(Progress)), "was trimmed")

	log := &Log{Reader: l, Snapshots: &config.Snapshots{Dir: folder}}
	got := judged(t, log, Options{Verify: true})
	wantLines(t, got.verdicts, want.verdicts...)
	wantLines(t, got.differences)
	wantError(t, backtest(t, log, Options{Window: Window{Since: second(5)}}).err, "only from 2026-11-13T09:00:25.000001Z on")
	wantLines(t, judged(t, log, setting(t, "mem.grace=0s")).differences)
	wantLines(t, slices.Sorted(slices.Values(judged(t, log, distrusting(t, "web:evil", 28)).differences)),
		"earlier tainted note at 28", "earlier untrusted_source page at 28", "withheld note from bot at 30")
}

func TestAnInterruptedRunLeavesNothing(t *testing.T) {
	l, scratch := record(t, 3, story, nil), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	for _, opts := range []Options{{}, setting(t, "mem.grace=1s")} {
		ctx, stop := context.WithCancel(t.Context())
		opts.Emit = func(schemas.Message) error { stop(); return nil }
		_, err := FromLog(ctx, &Log{Reader: l}, opts)
		wantError(t, err, "canceled")
		if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
			t.Errorf("%v is left: %v", left, err)
		}
	}
}

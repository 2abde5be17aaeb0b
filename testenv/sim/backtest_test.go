package sim

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/memvigil/memvigil/internal/backtest"
	files "github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
)

var backtests = flag.Uint64("backtests", 8, "how many seeds' logs to backtest")

// still is the journal once its history is over, when no call takes any time.
type still struct{ *port }

func (s still) Bounds(_ context.Context, topic string, partition int) (start, end int64, _ error) {
	return 0, s.journal.end(topic, partition), nil
}

func (s still) Fetch(_ context.Context, topic string, partition int, offset int64, _ time.Duration) (streams.Batch, error) {
	records, _ := s.journal.from(topic, partition, offset)
	records = records[:min(len(records), 100)]
	return streams.Batch{Records: records, Next: offset + int64(len(records)), End: s.journal.end(topic, partition)}, nil
}

// These logs have zombies, repeated appends, late feedback, lineage and the reconciler's own events.
func TestBacktestsOfSimulatedLogs(t *testing.T) {
	var matched int64
	for seed := *first; seed < *first+*backtests; seed++ {
		log := &backtest.Log{Reader: still{&port{journal: play(t, seed, sabotage{}).log}}}
		runtime.GC() // twice, so that Pebble's pools keep no channel of the history's bubble
		runtime.GC()
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			whole, recorded := backtested(t, log, nil, backtest.Options{Verify: true})
			matched += whole.Verified.Matched

			third := (whole.Last - whole.First) / 3
			window := []backtest.Window{{}, {Since: whole.First + third, Until: whole.Last - third}}[seed%2]
			var export bytes.Buffer
			if err := backtest.Export(t.Context(), log, window, "", &export, new(backtest.Progress)); err != nil {
				t.Fatal(err)
			}
			_, want := backtested(t, log, nil, backtest.Options{Window: window, Verify: true, Answers: true})
			if _, got := backtested(t, nil, export.Bytes(), backtest.Options{Answers: true}); !reflect.DeepEqual(got, want) {
				t.Errorf("the export's %d outputs are not the log's %d", len(got), len(want))
			}

			idle := backtest.Options{Diff: true}
			if err := idle.WhatIf.Distrust("nobody", whole.First+third); err != nil {
				t.Fatal(err)
			}
			// With feedback of its own it must still end as the live run did, the repairs' accepts included.
			if _, anew := backtested(t, log, nil, idle); !slices.Equal(heldAtEnd(anew), heldAtEnd(recorded)) {
				t.Errorf("the what-if ends with %q held, and the log with %q", heldAtEnd(anew), heldAtEnd(recorded))
			}
		})
	}
	if matched == 0 {
		t.Error("no verdict was verified")
	}
}

// backtested fails on any difference, and returns the outputs.
func backtested(t *testing.T, log *backtest.Log, export []byte, opts backtest.Options) (s *backtest.Summary, outputs []schemas.Message) {
	t.Helper()
	opts.Emit = func(m schemas.Message) error {
		if a, ok := m.(*schemas.Answer); ok {
			a.Ticket = "" // An export does not have it.
		}
		outputs = append(outputs, m)
		return nil
	}
	opts.Differ = func(d any) error { return fmt.Errorf("a difference: %+v", d) }
	var err error
	if log != nil {
		s, err = backtest.FromLog(t.Context(), log, opts)
	} else {
		s, err = backtest.FromFile(t.Context(), files.NewFile(bytes.NewReader(export), func(err error) { t.Error(err) }), opts)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s, outputs
}

func heldAtEnd(outputs []schemas.Message) []string {
	held := map[string]string{}
	for _, m := range outputs {
		if v := m.(*schemas.Verdict); v.Withhold {
			held[v.Finding] = fmt.Sprint(v.Kind, " ", v.Store, " ", v.Key, v.Segment)
		} else {
			delete(held, v.Finding)
		}
	}
	return slices.Sorted(maps.Values(held))
}

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/story"
)

const (
	targetExplainMilliseconds = 1000
	// explainTries are timed for each key, the first of them cold, and the slowest counts.
	explainTries = 5
)

// timeExplain has ingest build its view of a history that has been judged, and times the whole command.
func (r *rig) timeExplain(ctx context.Context, h *history, results *table) error {
	slog.Info("building ingest's view")
	began := time.Now()
	ingest, err := r.startRole("ingest")
	if err != nil {
		return err
	}
	defer ingest.kill()
	err = await(ctx, "ingest's view", func() (string, bool) {
		_, err := ingest.get(ctx, "/readyz")
		// While it works it uses CPU, whether or not its reason changes.
		used, _ := cpuSeconds(ctx, ingest)
		return fmt.Sprint(err, int(sum(used)/10)), err == nil
	})
	if err != nil {
		return err
	}
	if err := awaitIdle(ctx, ingest); err != nil {
		return err
	}
	results.figure("ingest builds its view", "%.0f s", time.Since(began).Seconds())

	tampered := slices.Min(slices.Collect(maps.Keys(h.tampered)))
	for _, key := range []struct{ name, key string }{{"a tampered key", tampered}, {grouped.Sprintf("%d operations", h.busy), keyName(0)}} {
		var slowest time.Duration
		for range explainTries {
			out, took, err := r.memvigil(ctx, "explain", storeName, key.key, "--server", ingest.url, "--data", ingest.data)
			if err == nil {
				err = checkStory(out, h.tampered[key.key])
			}
			if err != nil {
				return fmt.Errorf("explain %s: %w", key.key, err)
			}
			slowest = max(slowest, took.elapsed)
		}
		results.under("explain: "+key.name, "%.0f ms", milliseconds(slowest), targetExplainMilliseconds)
	}
	return nil
}

func checkStory(out []byte, tampered bool) error {
	var s story.Story
	if err := json.Unmarshal(out, &s); err != nil {
		return err
	}
	diverges := slices.ContainsFunc(s.Open, func(f story.Finding) bool { return f.Kind == "divergence" })
	if diverges != tampered || len(s.Timeline) == 0 || !tampered && len(s.Open) > 0 {
		return fmt.Errorf("the story has %d entries, and the open findings %+v", len(s.Timeline), s.Open)
	}
	return nil
}

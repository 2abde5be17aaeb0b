package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/topology"
)

const (
	barrierPoll = 50 * time.Millisecond
	// feedbackRounds cover an event, a question to another partition, and its answer.
	feedbackRounds = 3
)

var errDetectorBehind = errors.New("the detector is down or behind")

// awaitDetector returns once the detector has judged every event that is on
// the log now, and what its partitions have told each other of them.
func (r *Role) awaitDetector(ctx context.Context) error {
	ends := make([]int64, r.topology.Partitions)
	for round, again := 0, true; again && round < feedbackRounds; round++ {
		if err := r.awaitJudged(ctx, ends); err != nil {
			return err
		}
		again = r.feedbackAfter(ctx, ends)
	}
	return nil
}

// awaitJudged waits for the detector to reach the present ends, which it notes.
func (r *Role) awaitJudged(ctx context.Context, ends []int64) (err error) {
	t := r.topology
	topic, group := t.Name(topology.Events), t.Name(topology.Detector.Name)
	for p := range ends {
		if _, ends[p], err = t.Log.Bounds(ctx, topic, p); err != nil {
			return fmt.Errorf("the log is unavailable: %w", err)
		}
	}
	for p := 0; p < len(ends); {
		switch next, err := t.Log.Committed(ctx, group, topic, p); {
		case err != nil && ctx.Err() == nil:
			return fmt.Errorf("the log is unavailable: %w", err)
		case err == nil && max(next, 0) >= ends[p]:
			p++
		case pause.For(ctx, barrierPoll) != nil:
			return errDetectorBehind
		}
	}
	return nil
}

// feedbackAfter reports whether there may be feedback past the offsets.
func (r *Role) feedbackAfter(ctx context.Context, offsets []int64) bool {
	for p, offset := range offsets {
		batch, err := r.topology.Log.Fetch(ctx, r.topology.Name(topology.Events), p, offset, 0)
		if err != nil || batch.Next < batch.End {
			return true
		}
		for _, record := range batch.Records {
			if _, err := schemas.DecodeAs[*schemas.Feedback](record.Value); err == nil {
				return true
			}
		}
	}
	return false
}

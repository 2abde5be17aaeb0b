package detector

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/memvigil/memvigil/internal/snapshot"
	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const (
	// Trimming reads two snapshots back whole, so it is done only trimsPerAge times in trim_after.
	trimsPerAge  = 10
	maxTrimEvery = time.Hour
	// probeRecords are looked at together, since append times are only roughly in order.
	probeRecords = 64
)

// trim drops the events that are older than trim_after, that the group has
// judged, and that no recovery from a kept snapshot would need.
func (k *keeper) trim(ctx context.Context) error {
	k.trimmed = time.Now()
	log, id := k.topology.Log, k.id
	start, _, err := log.Bounds(ctx, id.Topic, id.Partition)
	if err != nil {
		return err
	}
	judged, err := log.Committed(ctx, k.topology.Name(topology.Detector.Name), id.Topic, id.Partition)
	if err != nil {
		return err
	}
	now, err := log.Now(ctx)
	if err != nil {
		return err
	}
	before, err := k.firstSince(ctx, start, judged, schemas.TimeOf(now.Add(-k.snapshots.TrimAfter)))
	if err != nil || before <= start {
		return err
	}
	covered, err := k.provenBelow(ctx, start)
	if before = min(before, covered); err != nil || before <= start {
		return err
	}
	if err := log.Trim(ctx, id.Topic, id.Partition, before); err != nil {
		return err
	}
	k.snapshots.trimmed.Add(float64(before - start))
	slog.Info("trimmed the events topic", "partition", id.Partition, "below", before)
	return nil
}

// provenBelow returns the offset below which events can go. That takes two
// snapshots that share no object and have just been read back, one of them the
// oldest that is good. Its last record stays, to tell this log from another.
func (k *keeper) provenBelow(ctx context.Context, start int64) (int64, error) {
	all, err := k.saver.List(ctx)
	if err != nil {
		return 0, err
	}
	var oldest *snapshot.Manifest
	for _, snap := range slices.Backward(all) {
		if snap.Err != nil || snap.Offset < start || oldest != nil && snap.Manifest.Writer == oldest.Writer {
			continue
		}
		switch err := k.saver.Verify(ctx, snap); {
		case errors.Is(err, snapshot.ErrDamaged):
			k.skip(snap, err)
			k.offset = 0 // Another is due.
		case err != nil:
			return 0, err
		case oldest != nil:
			return oldest.Position.Last, nil
		case snap.Manifest.Position.Last <= start:
			return 0, nil
		default:
			oldest = &snap.Manifest
		}
	}
	return 0, nil
}

// firstSince returns the first offset in [low, limit) that was appended at or after cutoff, or limit.
func (k *keeper) firstSince(ctx context.Context, low, limit int64, cutoff schemas.Time) (int64, error) {
	young := func(r streams.Record) bool { return appended(r) >= cutoff }
	for high := limit; low < limit; {
		from := low
		if high-low > probeRecords {
			from += (high - low) / 2
		}
		batch, err := k.topology.Log.Fetch(ctx, k.id.Topic, k.id.Partition, from, 0)
		if err != nil || batch.Next <= from {
			return low, err
		}
		records, next := batch.Records, batch.Next
		if len(records) > probeRecords {
			records, next = records[:probeRecords], records[probeRecords].Offset
		}
		switch i := slices.IndexFunc(records, young); {
		case i < 0:
			low = next
		case from > low:
			high = from
		default:
			return min(records[i].Offset, limit), nil
		}
	}
	return limit, nil
}

// appended is zero for a record that is no input.
func appended(r streams.Record) schemas.Time {
	switch input, _ := schemas.Decode(r.Value); m := input.(type) {
	case *schemas.Event:
		return m.Stamp.Appended
	case *schemas.Feedback:
		return m.At
	}
	return 0
}

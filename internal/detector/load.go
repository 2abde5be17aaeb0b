package detector

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/internal/snapshot"
	"github.com/memvigil/memvigil/state"
)

const (
	// State that is within nearEnd events of the end replays them, and does not depend on the bucket.
	nearEnd = 1000
	// bytesPerEvent of a snapshot take about as long to load as an event does to judge.
	bytesPerEvent = 4096
	// A bucket gets loadTries, and listPatience for each listing, if a replay can do instead.
	loadTries    = 3
	listPatience = 5 * time.Second
	loadPause    = 500 * time.Millisecond
	maxLoadPause = 10 * time.Second
)

// loadSnapshot loads the newest usable snapshot, if that is better than a replay from next.
func (p *partition) loadSnapshot(ctx context.Context, next, start, end int64) (bool, error) {
	replayable := next >= start
	if next == end || replayable && next > 0 && end-next < nearEnd {
		return false, nil
	}
	shelf, warned := p.snapshots.saver(p).Shelf, map[string]bool{}
	for try := 1; ; try++ {
		loaded, err := p.loadNewest(ctx, shelf, next, start, warned)
		if err == nil || ctx.Err() != nil || errors.Is(err, state.ErrNewer) {
			return loaded, err
		}
		p.snapshots.failures.WithLabelValues("load").Inc()
		if replayable && try >= loadTries {
			slog.Warn("cannot load a snapshot; replaying the log instead", "partition", p.id.Partition, "error", err)
			return false, nil
		}
		slog.Warn("cannot load a snapshot; trying again", "partition", p.id.Partition, "error", err)
		p.status.doing(p.id.Partition, fmt.Sprintf("waiting for its snapshots: %v", err))
		if err := pause.For(ctx, min(time.Duration(try)*loadPause, maxLoadPause)); err != nil {
			return false, err
		}
	}
}

func (p *partition) loadNewest(ctx context.Context, shelf *snapshot.Shelf, next, start int64, warned map[string]bool) (bool, error) {
	listing := ctx
	if next >= start {
		var cancel context.CancelFunc
		listing, cancel = context.WithTimeout(ctx, listPatience)
		defer cancel()
	}
	all, err := shelf.List(listing)
	if err != nil {
		return false, err
	}
	for _, snap := range all {
		if snap.Offset <= next || snap.Offset < start {
			break
		}
		if err = snap.Err; err == nil {
			if next >= start && next > 0 && snap.Offset-next < snap.Manifest.Bytes()/bytesPerEvent {
				break
			}
			err = p.load(ctx, shelf, snap)
		}
		switch {
		case errors.Is(err, state.ErrNewer):
			return false, fmt.Errorf("snapshot %s of partition %d: %w", snap.Name, p.id.Partition, err)
		case !snapshot.Unusable(err):
			return err == nil, err
		case errors.Is(err, snapshot.ErrDamaged) && shelf.Retired(ctx, snap):
			return false, fmt.Errorf("snapshot %s was deleted while it was being read", snap.Name)
		case !warned[snap.Name]:
			warned[snap.Name] = true
			p.skip(snap, err)
		}
	}
	return false, nil
}

func (p *partition) skip(snap snapshot.Snapshot, cause error) {
	reason := "damaged"
	if errors.Is(cause, state.ErrForeign) {
		reason = "foreign"
	}
	p.snapshots.skipped.WithLabelValues(reason).Inc()
	slog.Warn("skipping a snapshot", "partition", p.id.Partition, "snapshot", snap.Name, "error", cause)
}

func (p *partition) load(ctx context.Context, shelf *snapshot.Shelf, snap snapshot.Snapshot) error {
	var mu sync.Mutex
	began, total := time.Now(), snap.Manifest.Bytes()
	read, logged := int64(0), began
	progress := func(bytes int) {
		mu.Lock()
		defer mu.Unlock()
		read += int64(bytes)
		p.snapshots.bytes.WithLabelValues("loaded").Add(float64(bytes))
		p.status.doing(p.id.Partition, fmt.Sprintf("loading snapshot %s: %d of %d bytes", snap.Name, read, total))
		if time.Since(logged) > logRecoveryEvery {
			logged = time.Now()
			slog.Info("loading a snapshot", "partition", p.id.Partition, "snapshot", snap.Name, "bytes", read, "of", total)
		}
	}
	progress(0)
	if err := shelf.Load(ctx, snap, p.folder+loadingSuffix, progress); err != nil {
		return err
	}
	p.snapshots.loaded.Inc()
	slog.Info("loaded a snapshot", "partition", p.id.Partition, "offset", snap.Offset, "bytes", total, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

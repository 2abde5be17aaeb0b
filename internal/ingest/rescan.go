package ingest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/memvigil/memvigil/internal/detect/model"
	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/internal/postgres"
	"github.com/memvigil/memvigil/schemas"
)

const rescanPause = 250 * time.Millisecond

// scan has a Postgres store's feed send every row. It waits out the restart of
// the stream that follows a migration or a restore.
func (a *auditor) scan(ctx context.Context, store string, patience time.Duration) (postgres.Snapshot, error) {
	over, err := a.turn(ctx, store)
	if err != nil {
		return postgres.Snapshot{}, err
	}
	defer over()
	for deadline := time.Now().Add(patience); ; {
		seen, err := a.scanAnywhere(ctx, store)
		if err == nil || time.Now().After(deadline) || pause.For(ctx, rescanPause) != nil {
			return seen, err
		}
	}
}

// rescan scans those of the stores that are in Postgres, and returns once all that was found is in the book.
func (r *Role) rescan(ctx context.Context, stores []string) error {
	for _, store := range stores {
		if r.auditor.feedOf(store) == nil {
			continue
		}
		if _, err := r.auditor.scan(ctx, store, r.limits.feedWait); err != nil {
			return fmt.Errorf("store %q was not scanned, so nothing was accepted: %w", store, err)
		}
		if err := r.awaitFindings(ctx, store); err != nil {
			return fmt.Errorf("the findings of the scan of %q are not all known, so nothing was accepted: %w", store, err)
		}
	}
	return nil
}

func (r *Role) awaitFindings(ctx context.Context, store string) error {
	ctx, cancel := context.WithTimeout(ctx, r.limits.scanWait)
	defer cancel()
	if err := r.awaitSweeps(ctx, store); err != nil {
		return err
	}
	if grace := r.auditor.stores[store].settings.Grace; grace != nil && pause.For(ctx, *grace) != nil {
		return ctx.Err()
	}
	if err := r.auditor.append(ctx, &schemas.Event{Type: schemas.TypeTick}); err != nil {
		return err
	}
	if err := r.awaitDetector(ctx); err != nil {
		return err
	}
	return errors.Join(r.view.AwaitHolds(ctx), r.book.catchUp(ctx))
}

// awaitSweeps returns once every partition has gone over the keys that a scan
// left out. The detector does that a little at a time, and an inspection says if it still is.
func (r *Role) awaitSweeps(ctx context.Context, store string) error {
	for partition := 0; partition < r.topology.Partitions; {
		switch sweeping, err := r.sweeping(ctx, store, partition); {
		case err != nil:
			return err
		case !sweeping:
			partition++
		case pause.For(ctx, rescanPause) != nil:
			return errDetectorBehind
		}
	}
	return nil
}

func (r *Role) sweeping(ctx context.Context, store string, partition int) (bool, error) {
	probe := &schemas.Event{Type: schemas.TypeRead, Store: store, Key: "memvigil-probe", Reader: schemas.WriterReconciler, Inspect: true}
	for n := 0; r.topology.PartitionOf(probe.Key) != partition; n++ {
		probe.Key = fmt.Sprint("memvigil-probe-", n)
	}
	waiter := r.answers.expect([]*schemas.Event{probe})
	if waiter == nil {
		return false, errDetectorBehind
	}
	defer r.answers.forget(waiter)
	if err := r.auditor.append(ctx, probe); err != nil {
		return false, err
	}
	select {
	case <-waiter.done:
	case <-ctx.Done():
		return false, errDetectorBehind
	}
	var standing model.Standing
	err := json.Unmarshal(waiter.answers[0].Standing, &standing)
	return standing.Sweeping, err
}

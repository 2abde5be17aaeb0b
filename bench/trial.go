package main

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/schemas"
)

// maxReads may be under way. Past it the schedule slips, and the latencies include that.
const maxReads = 1024

// trial is a lineage on three roles of its own.
type trial struct {
	pipeline
	lineage  *lineage
	tally    *tally
	readRate int
}

// spread is what one trust event took.
type spread struct {
	elapsed time.Duration
	// cpuSeconds is that of each role.
	cpuSeconds []float64
	// reads are the latencies, sorted, of the reads that were made meanwhile.
	reads []time.Duration
}

// start returns when the roles have taken in the whole lineage, and are idle.
func (t *trial) start(ctx context.Context) error {
	records, err := fill(ctx, t.rig, t.lineage.events(time.Now()))
	if err != nil {
		return err
	}
	for _, role := range []string{"detector", "reconciler", "ingest"} {
		if _, err := t.add(ctx, role); err != nil {
			return err
		}
	}
	detector, ingest := t.roles[0], t.roles[2]
	if err := t.connect(ingest); err != nil {
		return err
	}
	if err := t.awaitJudged(ctx, detector, records); err != nil {
		return err
	}
	return awaitIdle(ctx, t.roles...)
}

// bring distrusts or trusts the bad source, and waits until all its entries are at that stage.
func (t *trial) bring(ctx context.Context, to stage) (s spread, err error) {
	slog.Info("sending the trust event", "trusted", to == released)
	before, err := cpuSeconds(ctx, t.roles...)
	if err != nil {
		return s, err
	}
	t.tally.allow(to)
	group, running := errgroup.WithContext(ctx)
	done := make(chan struct{})
	group.Go(func() (err error) {
		s.reads, err = t.readOthers(running, done)
		return err
	})
	group.Go(func() error {
		defer close(done)
		began := time.Now()
		if _, err := t.client.Send(running, &schemas.Event{Type: schemas.TypeTrust, Source: []string{badSource}, Trusted: to == released}); err != nil {
			return err
		}
		last, err := t.tally.await(running)
		s.elapsed = last.Sub(began)
		return err
	})
	if err := group.Wait(); err != nil {
		return s, err
	}
	// This shows that it has ended, and gives a wrong hold the time to arrive.
	if err := awaitIdle(ctx, t.roles...); err != nil {
		return s, err
	}
	after, err := cpuSeconds(ctx, t.roles...)
	for i := range after {
		s.cpuSeconds = append(s.cpuSeconds, after[i]-before[i])
	}
	return s, err
}

// readOthers starts each read when it is due, until done. It times each from then.
func (t *trial) readOthers(ctx context.Context, done <-chan struct{}) (latencies []time.Duration, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxReads)
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(t.Seed, 1))
	for due, more := time.Now(), true; more; {
		entry, began := t.lineage.entry(t.lineage.bad+random.IntN(t.lineage.others)), due
		group.Go(func() error {
			err := t.read(ctx, entry)
			latency := time.Since(began)
			mu.Lock()
			defer mu.Unlock()
			latencies = append(latencies, latency)
			return err
		})
		due = due.Add(time.Second / time.Duration(t.readRate))
		select {
		case <-time.After(time.Until(due)):
		case <-done:
			more = false
		case <-ctx.Done():
			more = false
		}
	}
	err = group.Wait()
	slices.Sort(latencies)
	return latencies, err
}

func (t *trial) read(ctx context.Context, e schemas.Parent) error {
	answers, err := t.client.Send(ctx, &schemas.Event{Type: schemas.TypeRead, Store: e.Store, Key: e.Key, Hash: e.Hash})
	if err != nil {
		return fmt.Errorf("read the honest key %q: %w", e.Key, err)
	}
	if answers[0].Answer != schemas.Serve {
		return fmt.Errorf("a read of the honest key %q was answered %s", e.Key, answers[0].Answer)
	}
	return nil
}

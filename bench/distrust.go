package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
)

const (
	targetDistrustSeconds = 30
	// The small fan is a scale-th of the large one, and should cost about that much.
	scale, targetRatio = 10, 15
)

// distrustBench times the way from a trust event to the holds of all that it reaches.
type distrustBench struct {
	Entries  int `default:"100000" help:"Entries of the distrusted source. They have three times as many descendants."`
	Depth    int `default:"10000" help:"Length of the chain."`
	Cycle    int `default:"1000" help:"Length of the cycle."`
	ReadRate int `default:"100" help:"Reads a second of other keys."`
}

func (b *distrustBench) check(common) error {
	switch {
	case b.Entries < scale:
		return fmt.Errorf("--distrust-entries must be at least %d", scale)
	case b.Depth < 1 || b.Cycle < 2 || b.ReadRate < 1:
		return errors.New("--distrust-depth and --distrust-read-rate must be at least 1, and --distrust-cycle at least 2")
	}
	return nil
}

func (b *distrustBench) run(ctx context.Context, r *rig, results *table) error {
	// The large fan goes first, so that a cold broker cannot flatter the ratios.
	large, err := b.fan(ctx, r, "large", b.Entries, results)
	if err != nil {
		return err
	}
	small, err := b.fan(ctx, r, "small", b.Entries/scale, results)
	if err != nil {
		return err
	}
	results.section("distrust: %d times the size", scale)
	results.under("ratio of time", "%.1f", large.elapsed.Seconds()/small.elapsed.Seconds(), targetRatio)
	results.under("ratio of CPU", "%.1f", sum(large.cpuSeconds)/sum(small.cpuSeconds), targetRatio)

	if err := b.thereAndBack(ctx, r, "chain", newChain(b.Depth), results); err != nil {
		return err
	}
	return b.thereAndBack(ctx, r, "cycle", newCycle(b.Cycle), results)
}

func (b *distrustBench) fan(ctx context.Context, r *rig, name string, roots int, results *table) (s spread, err error) {
	l := newFan(r.Seed, roots)
	err = b.try(ctx, r, name, l, func(t *trial) error {
		if s, err = t.bring(ctx, held); err != nil {
			return err
		}
		results.section("distrust: %d entries and %d descendants held, %d other reads served", roots, l.bad-roots, len(s.reads))
		results.under("until all are held", "%.1f s", s.elapsed.Seconds(), targetDistrustSeconds)
		results.figure("other reads, p50", "%.0f ms", milliseconds(percentile(s.reads, 50)))
		results.figure("other reads, p99", "%.0f ms", milliseconds(percentile(s.reads, 99)))
		results.figure("other reads, max", "%.0f ms", milliseconds(percentile(s.reads, 100)))
		for i, role := range t.roles {
			results.figure("CPU of "+role.role, "%.1f s", s.cpuSeconds[i])
			peak, err := role.stopForPeak()
			if err != nil {
				return err
			}
			results.under("peak memory of "+role.role, "%.0f MB", megabytes(peak), targetPeakMegabytes)
		}
		return nil
	})
	return s, err
}

func (b *distrustBench) thereAndBack(ctx context.Context, r *rig, name string, l *lineage, results *table) error {
	return b.try(ctx, r, name, l, func(t *trial) error {
		there, err := t.bring(ctx, held)
		if err != nil {
			return err
		}
		results.section("distrust: a %s of %d", name, l.bad-l.roots)
		results.figure("until all are held", "%.1f s", there.elapsed.Seconds())
		back, err := t.bring(ctx, released)
		if err == nil {
			results.figure("until all are released", "%.1f s", back.elapsed.Seconds())
		}
		return err
	})
}

func (b *distrustBench) try(ctx context.Context, r *rig, name string, l *lineage, measure func(*trial) error) error {
	slog.Info("loading a lineage", "name", name, "entries", l.bad+l.others)
	r, err := r.apart(ctx, name)
	if err != nil {
		return err
	}
	t := &trial{pipeline: pipeline{rig: r}, lineage: l, tally: newTally(l), readRate: b.ReadRate}
	defer t.close()
	if err := t.start(ctx); err != nil {
		return err
	}
	defer r.followQuarantine(ctx, t.tally.note)()
	if err := measure(t); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return context.Cause(ctx)
}

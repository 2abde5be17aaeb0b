package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/memvigil/memvigil/internal/pause"
	"github.com/memvigil/memvigil/topology"
)

const (
	targetTakeoverSeconds = 15

	takenMetric  = "memvigil_snapshots_taken_total"
	savedMetric  = `memvigil_snapshot_bytes_total{direction="saved"}`
	loadedMetric = `memvigil_snapshot_bytes_total{direction="loaded"}`
)

// takeoverBench kills one of two detectors under load, and times the silence of its partitions.
type takeoverBench struct {
	Rate   int           `default:"1000" help:"Operations a second, half of them reads and half writes."`
	Before time.Duration `default:"75s" help:"Load before the kill. The default outlasts the time between snapshots."`
}

func (b *takeoverBench) check(c common) error {
	if b.Rate < 100 || b.Before < time.Second || c.Partitions < 2 {
		return errors.New("--takeover-rate must be at least 100, --takeover-before at least 1s, and --partitions at least 2")
	}
	return nil
}

func (b *takeoverBench) run(ctx context.Context, r *rig, results *table) error {
	pair, err := startPair(ctx, r)
	for _, p := range pair {
		defer p.kill()
	}
	if err != nil {
		return err
	}
	victim, heir := pair[0], pair[1]
	slog.Info("enrolling", "keys", r.Keys)
	h := newHistory(r.Seed, r.Keys, 0, 0, time.Now())
	if _, err := fill(ctx, r, h.all); err != nil {
		return err
	}
	if _, err := awaitShared(ctx, r, victim, heir); err != nil {
		return err
	}
	load := startTraffic(ctx, r, h, b.Rate)
	defer load.stop()
	if err := pause.For(ctx, b.Before); err != nil {
		return err
	}
	orphans, err := awaitShared(ctx, r, victim, heir)
	if err != nil {
		return err
	}
	slog.Info("killing a detector", "partitions", orphans)
	killed := time.Now()
	victim.kill()
	if err := awaitAlone(ctx, r); err != nil {
		return err
	}
	dealt := time.Since(killed)
	if _, err := load.awaitAnswers(ctx, orphans); err != nil {
		return err
	}
	// Those were reads that had waited. A new one is answered once the backlog is gone.
	answered, err := load.awaitAnswers(ctx, orphans)
	if err != nil {
		return err
	}
	if err := errors.Join(load.finish(ctx), r.checkVerdicts(ctx, nil)); err != nil {
		return err
	}
	series, err := heir.metrics(ctx)
	if err != nil {
		return err
	}
	results.section("takeover: %d keys, %d operations a second, %d of %d partitions, %d reads all served",
		r.Keys, b.Rate, len(orphans), r.Partitions, load.reads.Load())
	results.figure("kill to the new assignment", "%.1f s", dealt.Seconds())
	results.under("kill to answers to new reads", "%.1f s", answered.Sub(killed).Seconds(), targetTakeoverSeconds)
	results.figure("snapshots loaded", "%.0f MB", megabytes(int64(series[loadedMetric])))
	results.figure("sent for each snapshot", "%.1f MB", megabytes(int64(series[savedMetric]/max(series[takenMetric], 1))))
	return nil
}

// startPair waits until the two have shared the partitions, so that neither ever has state of the other's.
func startPair(ctx context.Context, r *rig) (pair []*process, err error) {
	config := filepath.Join(r.dir, "memvigil.yaml")
	if err := os.WriteFile(config, []byte("snapshots: {dir: snapshots}\n"), 0o600); err != nil {
		return nil, err
	}
	for _, name := range []string{"victim", "heir"} {
		p, err := r.start(name, filepath.Join(r.bin, "detector"), "--config", config)
		if err != nil {
			return pair, err
		}
		pair = append(pair, p)
	}
	_, err = awaitShared(ctx, r, pair[0], pair[1])
	return pair, err
}

// awaitShared returns the partitions of first, once each detector has some and none is behind.
func awaitShared(ctx context.Context, r *rig, first, second *process) (partitions []int, err error) {
	const caughtUp = 200
	err = await(ctx, "the detectors", func() (string, bool) {
		var owned [2][]int
		var behind float64
		for i, p := range []*process{first, second} {
			series, err := p.metrics(ctx)
			if err != nil {
				return err.Error(), false
			}
			for partition := range r.Partitions {
				if lag, ok := series[fmt.Sprintf(lagMetric, partition)]; ok {
					owned[i], behind = append(owned[i], partition), max(behind, lag)
				}
			}
		}
		partitions = owned[0]
		shared := len(owned[0]) > 0 && len(owned[1]) > 0 && len(owned[0])+len(owned[1]) == r.Partitions
		return fmt.Sprint(owned, behind), shared && behind < caughtUp
	})
	return partitions, err
}

// awaitAlone returns when the group has given every partition to one detector.
func awaitAlone(ctx context.Context, r *rig) error {
	return await(ctx, "the group", func() (string, bool) {
		members, err := r.topology.Log.Members(ctx, r.topology.Name(topology.Detector.Name))
		return fmt.Sprint(members, err), len(members) == 1 && len(members[0].Partitions) == r.Partitions
	})
}

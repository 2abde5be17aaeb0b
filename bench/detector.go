package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/schemas"
	"github.com/memvigil/memvigil/streams"
	"github.com/memvigil/memvigil/topology"
)

const (
	targetEventsPerCPUSecond = 30_000
	targetPeakMegabytes      = 1000
	fillBatch                = 8192
)

// detectorBench times one detector over a topic that was filled beforehand.
type detectorBench struct {
	EventsPerKey int    `default:"4" help:"Events after the enrolling scan, for each key."`
	Tamperings   int    `default:"300" help:"Changes with no intent, spread among them."`
	Profile      string `type:"path" placeholder:"FILE" help:"Write a CPU profile of the detector."`
}

func (b *detectorBench) check(c common) error {
	if b.EventsPerKey < 1 {
		return errors.New("--detector-events-per-key must be at least 1")
	}
	if most := c.Keys / 3; b.Tamperings < 1 || b.Tamperings > most {
		return fmt.Errorf("--detector-tamperings must be from 1 to %d, a third of --keys", most)
	}
	return nil
}

func (b *detectorBench) run(ctx context.Context, r *rig, results *table) error {
	slog.Info("filling the events topic")
	h := newHistory(r.Seed, r.Keys, r.Keys*b.EventsPerKey, b.Tamperings, time.Now())
	records, err := fill(ctx, r, h.all)
	if err != nil {
		return err
	}
	live, err := b.judge(ctx, r, h, records)
	if err != nil {
		return err
	}
	size, err := folderBytes(filepath.Join(r.dir, "detector"))
	if err != nil {
		return err
	}
	results.section("detector: %d keys, %d events, %d tamperings found", r.Keys, h.events, len(h.tampered))
	results.atLeast("events per CPU-second", "%.0f", float64(h.events)/live.cpu.Seconds(), targetEventsPerCPUSecond)
	results.figure("events per second", "%.0f", float64(h.events)/live.elapsed.Seconds())
	results.under("peak memory", "%.0f MB", megabytes(live.peak), targetPeakMegabytes)
	results.figure("state on disk", "%.0f MB", megabytes(size))
	return nil
}

// cost is what one process took.
type cost struct {
	elapsed, cpu time.Duration
	peak         int64
}

// judge runs a detector over a history's records, and checks its verdicts and answers.
func (b *detectorBench) judge(ctx context.Context, r *rig, h *history, records int) (c cost, _ error) {
	slog.Info("running the detector", "events", h.events)
	began := time.Now()
	detector, err := b.start(r)
	if err != nil {
		return c, err
	}
	defer detector.kill()
	if err := r.awaitJudged(ctx, detector, records); err != nil {
		return c, err
	}
	elapsed := time.Since(began)
	series, err := detector.metrics(ctx)
	if err != nil {
		return c, err
	}
	peak, err := detector.stopForPeak()
	if err != nil {
		return c, err
	}
	if err := r.checkVerdicts(ctx, h.tampered); err != nil {
		return c, err
	}
	if served := int(series[servedMetric]); served != h.reads {
		return c, fmt.Errorf("%d of %d honest reads were served", served, h.reads)
	}
	return cost{elapsed, detector.cmd.ProcessState.UserTime() + detector.cmd.ProcessState.SystemTime(), peak}, nil
}

func (b *detectorBench) start(r *rig) (*process, error) {
	if b.Profile == "" {
		return r.startRole("detector")
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return r.start("detector", self, "profiled", b.Profile)
}

// fill writes to the events topic as ingest would have, and
// returns the number of records. An Appender would stamp the present time.
func fill(ctx context.Context, r *rig, events iter.Seq[*schemas.Event]) (records int, err error) {
	appends, ctx := errgroup.WithContext(ctx)
	appends.SetLimit(1) // One batch is made while the one before it is appended.
	var batch []streams.Record
	flush := func() {
		full := batch
		records, batch = records+len(full), nil
		appends.Go(func() error { return r.topology.Log.Append(ctx, r.topology.Name(topology.Events), full) })
	}
	for e := range events {
		value, err := schemas.Encode(e)
		if err != nil || ctx.Err() != nil {
			return 0, errors.Join(err, appends.Wait(), context.Cause(ctx))
		}
		if e.Type.Keyed() {
			batch = append(batch, streams.Record{Partition: streams.PartitionOf(e.Key, r.Partitions), Key: []byte(e.Key), Value: value})
		} else {
			for partition := range r.Partitions {
				batch = append(batch, streams.Record{Partition: partition, Value: value})
			}
		}
		if len(batch) >= fillBatch {
			flush()
		}
	}
	flush()
	return records, appends.Wait()
}

func folderBytes(dir string) (bytes int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes += info.Size()
		}
		return err
	})
	return bytes, err
}

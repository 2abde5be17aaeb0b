package backtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
)

// With its recorded feedback and ticks, a partition gives the very verdicts
// of the live run, ids included, and needs nothing from any other.

const (
	// maxWorkers limits the partitions that are judged at once, and so the memory.
	maxWorkers = 8
	// stateFolder has the state of the run, and baselineFolder that of the run that a what-if is compared with.
	stateFolder    = "state"
	baselineFolder = "baseline"
)

// recorder takes the outputs of partitions that are judged as recorded.
type recorder struct {
	*run
	shown *sorter
	// verifier is nil unless the run verifies.
	verifier *verifier
}

func (r *run) asRecorded(ctx context.Context, s *survey) error {
	rec := &recorder{run: r, shown: r.sorter()}
	if r.Verify {
		rec.verifier = newVerifier(r, s)
	}
	err := s.eachLane(ctx, func(ctx context.Context, l *lane) error {
		err := r.judgeLane(ctx, s, l, r.Until, func(outputs []schemas.Message) error { return rec.take(outputs, l.clock) })
		if err == nil && r.Verify {
			err = rec.verifier.load(ctx, l)
		}
		// The disk need hold only the partitions that are in hand.
		dir, _ := replay.Folder(r.folder(stateFolder), l.number, len(s.lanes))
		return errors.Join(err, os.RemoveAll(dir))
	})
	if err == nil {
		err = rec.show(ctx)
	}
	if err != nil || !r.Verify {
		return err
	}
	return rec.verifier.compare(ctx)
}

func (s *survey) eachLane(ctx context.Context, work func(context.Context, *lane) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(min(runtime.GOMAXPROCS(0), maxWorkers))
	for _, l := range s.lanes {
		workers.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(ctx, l)
		})
	}
	return workers.Wait()
}

// judgeLane applies a partition's records that are before until, and keeps the state.
func (r *run) judgeLane(ctx context.Context, s *survey, l *lane, until schemas.Time, take func([]schemas.Message) error) (err error) {
	part, err := replay.OpenPartition(r.folder(stateFolder), l.number, len(s.lanes))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, part.Close()) }()
	watch := func(outputs []schemas.Message) error {
		if err := ctx.Err(); err != nil || take == nil {
			return err
		}
		return take(outputs)
	}
	for {
		step, err := l.next(ctx, until, r.Progress)
		if err != nil {
			return err
		}
		// Where nobody takes the outputs, the timers are left for whoever goes on.
		if step == nil || l.stopped && take == nil {
			return part.Commit()
		}
		if err := part.Apply(step.Input, step.Places[0].Offset, watch); err != nil {
			return fmt.Errorf("partition %d: %w", l.number, err)
		}
		r.Progress.judged(step)
	}
}

// asExported is asRecorded for a file, which has all partitions in one stream.
func (r *run) asExported(ctx context.Context, next steps, partitions int) (err error) {
	rec := &recorder{run: r, shown: r.sorter()}
	parts, clocks, going := make([]*replay.Partition, partitions), make([]schemas.Time, partitions), partitions
	for n := range parts {
		if parts[n], err = replay.OpenPartition(r.folder(stateFolder), n, partitions); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, parts[n].Close()) }()
	}
	for going > 0 {
		step, err := next()
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		} else if step == nil {
			break
		}
		for _, place := range step.Places {
			n, input := place.Partition, step.As(place)
			if r.over(clocks[n]) {
				continue
			}
			if clocks[n] = max(clocks[n], place.Appended); r.over(clocks[n]) {
				input, going = tick(r.Until-1), going-1
			}
			if err := parts[n].Apply(input, place.Offset, func(outputs []schemas.Message) error { return rec.take(outputs, clocks[n]) }); err != nil {
				return fmt.Errorf("partition %d: %w", n, err)
			}
		}
		if !r.over(step.At()) {
			r.Progress.judged(step)
		}
	}
	return rec.show(ctx)
}

func (rec *recorder) take(outputs []schemas.Message, clock schemas.Time) error {
	for _, m := range outputs {
		var origin schemas.Origin
		switch m := m.(type) {
		case *schemas.Answer:
			origin = m.Origin
		case *schemas.Verdict:
			if origin = m.Origin; rec.verifier != nil {
				if err := rec.verifier.recomputed(m); err != nil {
					return err
				}
			}
		}
		if at, ok := rec.shows(m, clock); ok {
			value, err := schemas.Encode(m)
			if err == nil {
				err = rec.shown.put(rowKey("", int64(at), int64(origin.Partition), origin.Offset, int64(origin.Ordinal)), value)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// show emits the outputs of all partitions, in order of time.
func (rec *recorder) show(ctx context.Context) error {
	return rec.shown.each(ctx, "", func(_, value []byte) error {
		m, err := schemas.Decode(value)
		if err != nil {
			return err
		}
		return rec.emit(m)
	})
}

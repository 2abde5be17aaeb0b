package backtest

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/schemas"
)

// A what-if is compared with a baseline that is judged in the same way, less
// the assumptions. The published verdicts would not do: they also differ by
// how long the feedback happened to take.

// stepsAhead is how far the baseline may lead the what-if.
const stepsAhead = 1024

// answered is a step, with the baseline's answer if it is a read.
type answered struct {
	*replay.Step
	answer string
}

// anew judges the steps with feedback of its own. The baseline, if any, runs beside it on another core.
func (r *run) anew(ctx context.Context, next steps, from start) (err error) {
	amender, err := r.amender()
	if err != nil {
		return err
	}
	var diff *differ
	if r.Diff {
		diff = newDiffer(r)
	}
	stages, running := errgroup.WithContext(ctx)
	assumed, err := r.world(running, stateFolder, from, func(m schemas.Message, clock schemas.Time) error {
		if err := diff.add(whatIfSide, m); err != nil {
			return err
		}
		if _, ok := r.shows(m, clock); ok {
			return r.emit(m)
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, assumed.pipeline.Close()) }()
	if !r.WhatIf.Empty() {
		assumed.amender = amender
		r.note("A what-if replays what agents, stores and people did. It cannot know the repairs, retries and other writes that its own verdicts would have caused.")
	}
	queue := make(chan answered, stepsAhead)
	var unread error
	stages.Go(func() error {
		defer close(queue)
		// What was read before a fault in the input is still judged.
		return r.lead(running, func() (step *replay.Step, _ error) {
			if step, unread = next(); unread != nil {
				step = nil
			}
			return step, nil
		}, from, diff, queue)
	})
	stages.Go(func() error {
		for s := range queue {
			if err := assumed.step(s.Step); err != nil {
				return err
			}
			if err := diff.read(s, assumed.answer, assumed.pipeline.Clock()); err != nil {
				return err
			}
			r.Progress.judged(s.Step)
		}
		return nil
	})
	if err := stages.Wait(); err != nil || unread != nil {
		return errors.Join(err, unread)
	}
	if err := amender.finish(); err != nil || diff == nil {
		return err
	}
	return diff.list(ctx)
}

// lead reads the steps, and has the baseline judge each before it passes it on.
func (r *run) lead(ctx context.Context, next steps, from start, diff *differ, queue chan<- answered) (err error) {
	var baseline *world
	if diff != nil {
		baseline, err = r.world(ctx, baselineFolder, from, func(m schemas.Message, _ schemas.Time) error { return diff.add(baselineSide, m) })
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, baseline.pipeline.Close()) }()
	}
	for {
		step, err := next()
		if step == nil {
			return err
		}
		s := answered{Step: step}
		if baseline != nil {
			if err := baseline.step(step); err != nil {
				return err
			}
			s.answer = baseline.answer
		}
		select {
		case queue <- s:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

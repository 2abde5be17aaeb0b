// Package backtest judges a log or a file again on scratch state: as it was
// recorded, or with other settings. It cannot write to the log.
package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/memvigil/memvigil/internal/replay"
	"github.com/memvigil/memvigil/internal/seal"
	"github.com/memvigil/memvigil/schemas"
)

// Window is the time whose outputs count: from Since, and before Until. Zero is no bound.
type Window struct{ Since, Until schemas.Time }

func (w Window) has(t schemas.Time) bool { return t >= w.Since && !w.over(t) }

func (w Window) over(t schemas.Time) bool { return w.Until != 0 && t >= w.Until }

// Options say what to do. The callbacks are never called at the same time.
type Options struct {
	Window
	WhatIf WhatIf
	// Verify compares with the published verdicts, and Diff with a run that lacks the what-if.
	Verify, Diff bool
	// Partitions is how many a file is spread over. Zero is one, or as many as an export had.
	Partitions int
	// Answers has Emit given the answers too.
	Answers bool
	// Key opens sealed names. Without it they are shown as they are.
	Key *seal.Key
	// Progress may be read while the run goes on.
	Progress *Progress

	// Emit gets the window's *schemas.Verdict and *schemas.Answer in order of time.
	Emit func(schemas.Message) error
	// Differ gets each *Mismatch, *FindingChange and *ReadChange, after the last Emit.
	Differ func(any) error
}

// Summary is what came of a run.
type Summary struct {
	// Events were judged, from First to Last. Those before the window count too.
	Events   int64        `json:"events"`
	First    schemas.Time `json:"first,omitempty"`
	Last     schemas.Time `json:"last,omitempty"`
	Since    schemas.Time `json:"since,omitempty"`
	Until    schemas.Time `json:"until,omitempty"`
	Verdicts int64        `json:"verdicts"`
	Verified *Verified    `json:"verify,omitempty"`
	Changes  *Changes     `json:"diff,omitempty"`
	// Notes say what the result does not cover.
	Notes []string `json:"notes,omitempty"`
}

// run is one backtest.
type run struct {
	Options
	dir     string
	summary Summary
	// mu guards the list of sorters.
	mu      sync.Mutex
	sorters []*sorter
}

// within gives work a run with a scratch folder, and removes that whatever happens.
func within(opts Options, work func(*run) error) (_ *Summary, err error) {
	r := &run{Options: opts}
	r.Progress = cmp.Or(r.Progress, new(Progress))
	if r.dir, err = os.MkdirTemp("", "memvigil-replay-"); err != nil {
		return nil, fmt.Errorf("make a scratch folder (TMPDIR says where): %w", err)
	}
	defer func() {
		for _, s := range r.sorters {
			err = errors.Join(err, s.close())
		}
		err = errors.Join(err, os.RemoveAll(r.dir))
	}()
	err = work(r)
	r.summary.Since, r.summary.Until = r.Since, r.Until
	r.summary.Events, r.summary.First, r.summary.Last = r.Progress.events.Load(), r.Progress.First(), r.Progress.Last()
	return &r.summary, err
}

// FromLog judges a log, as far as it reaches now.
func FromLog(ctx context.Context, log *Log, opts Options) (*Summary, error) {
	return within(opts, func(r *run) error {
		s, err := log.survey(ctx, r.Verify)
		if err == nil {
			err = r.restore(ctx, s)
		}
		switch {
		case err != nil:
			return err
		case r.WhatIf.Empty():
			return r.asRecorded(ctx, s)
		}
		if err := r.level(ctx, s); err != nil {
			return err
		}
		from := s.start()
		steps, err := s.merge(ctx, r.Until, r.Progress)
		if err != nil {
			return err
		}
		return r.anew(ctx, steps.next, from)
	})
}

// FromFile judges a file of events, or an export.
func FromFile(ctx context.Context, file *replay.File, opts Options) (*Summary, error) {
	return within(opts, func(r *run) error {
		next := func() (*replay.Step, error) {
			step, err := file.Next()
			if step != nil {
				r.Progress.read.Add(1)
			}
			return step, err
		}
		h := file.Header
		if h == nil {
			return r.anew(ctx, until(next, r.Until), start{partitions: max(r.Partitions, 1)})
		}
		if r.Since = max(r.Since, h.Since); h.Until != 0 && (r.Until == 0 || h.Until < r.Until) {
			r.Until = h.Until
		}
		if r.over(r.Since) {
			return errors.New("--since and --until leave nothing of the stretch that was exported")
		}
		if r.WhatIf.Empty() && (r.Partitions == 0 || r.Partitions == h.Partitions) {
			return r.asExported(ctx, next, h.Partitions)
		}
		return r.anew(ctx, until(next, r.Until), start{partitions: cmp.Or(r.Partitions, h.Partitions)})
	})
}

// steps yields inputs in order, and nil at the end.
type steps func() (*replay.Step, error)

// until ends at the first step that is too late. That one shows that the clock got to the end.
func until(next steps, end schemas.Time) steps {
	ended := false
	return func() (*replay.Step, error) {
		if ended {
			return nil, nil
		}
		step, err := next()
		if ended = step != nil && end != 0 && step.At() >= end; ended {
			step = &replay.Step{Input: tick(end - 1)}
		}
		return step, err
	}
}

func tick(at schemas.Time) *schemas.Event {
	return &schemas.Event{Type: schemas.TypeTick, Stamp: schemas.Stamp{Appended: at}}
}

// isTick reports whether an input only moves a partition's clock.
func isTick(m schemas.Message) bool {
	e, ok := m.(*schemas.Event)
	return ok && e.Type == schemas.TypeTick && e.Stamp.Seq == 0
}

func (r *run) folder(name string) string { return filepath.Join(r.dir, name) }

func (r *run) note(format string, args ...any) {
	r.summary.Notes = append(r.summary.Notes, fmt.Sprintf(format, args...))
}

// shows returns the time of an output that was made at that clock, and whether the caller is to get it.
func (r *run) shows(m schemas.Message, clock schemas.Time) (schemas.Time, bool) {
	switch m := m.(type) {
	case *schemas.Verdict:
		return m.At, r.has(m.At)
	case *schemas.Answer:
		return clock, r.Answers && r.has(clock)
	}
	return 0, false
}

func (r *run) emit(m schemas.Message) error {
	if _, ok := m.(*schemas.Verdict); ok {
		r.summary.Verdicts++
	}
	r.Key.OpenMessage(m)
	return r.Emit(m)
}
